// The forms. All that they hold is kept for the tab, so that a reload loses nothing.

import { access, call, chunks } from "./calls.js";

const byId = (id) => document.getElementById(id);
const say = (text) => (byId("status").textContent = text);
const FIELDS = ["pasted", "message", "reply", "question"];
// A turn has `asked` and `text`, and then the server's `html`, or a `note` on why there is none.
const state = { mode: "chat", files: [], turns: [], checked: null, made: 0, ...JSON.parse(sessionStorage.getItem("cleanse")) };
// These are the requests under way.
const running = { chat: null, check: null };

function save() {
  for (const id of FIELDS) state[id] = byId(id).value;
  try {
    sessionStorage.setItem("cleanse", JSON.stringify(state));
  } catch {
    say("This is more than the browser will keep, so a reload would lose the latest changes.");
  }
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// The server has escaped the text in `html`. Any other becomes text nodes.
function article({ html, text = "", note }) {
  if (html) return Object.assign(element("article", ""), { innerHTML: html });
  return element("article", "", element("div", "draft", text), note ? element("p", "warning", note) : "");
}

const shownTurn = (turn) => element("div", "", element("div", "asked", turn.asked), article(turn));

function sources() {
  const text = byId("pasted").value;
  return [...state.files, ...(text.trim() ? [{ name: "the pasted text", text, pages: [] }] : [])];
}

function showSources() {
  const names = sources().map(({ name }) => name).join(", ");
  byId("count").textContent = names || "none";
  for (const basis of document.querySelectorAll(".basis")) basis.textContent = names && `Replies must rest on ${names}.`;
  byId("files").replaceChildren(...state.files.map((file) => {
    const remove = Object.assign(element("button", "", "Remove"), { ariaLabel: `Remove ${file.name}` });
    remove.onclick = () => {
      state.files = state.files.filter((other) => other !== file);
      byId("chosen").focus();
      changeSources();
    };
    return element("li", "", [file.name, file.gap].filter(Boolean).join(" "), remove);
  }));
}

function showChecked(checked) {
  state.checked = checked;
  byId("checked").replaceChildren(checked ? article(checked) : "");
  save();
}

// A verdict holds only for what was checked.
function forgetCheck() {
  running.check?.abort();
  if (state.checked?.html) say("The text has changed, so check it again.");
  showChecked(null);
}

function changeSources() {
  showSources();
  forgetCheck();
}

async function add(files) {
  const failures = [];
  for (const file of files) {
    say(`Reading ${file.name}…`);
    try {
      const read = await call(`page/document/${encodeURIComponent(file.name)}`, file);
      state.files = [...state.files.filter(({ name }) => name !== read.name), read];
    } catch (error) {
      failures.push(error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}`);
    }
  }
  byId("sources").open = true;
  changeSources();
  say(failures.join(" ") || "Added.");
}

// `work` gives the assessment. This gives `html`, or else a `note`.
async function judge(kind, given, work) {
  const own = (running[kind] = new AbortController());
  byId("stop").hidden = false;
  try {
    const assessment = await work(own.signal);
    const names = given.map(({ name, pages }) => [name, pages]);
    const html = await call("page/judged", { id: ++state.made, assessment, sources: names }, own.signal);
    say(`Done. ${article({ html }).querySelector(".conclusion")?.textContent ?? ""}`);
    return { html };
  } catch (error) {
    const note = own.signal.aborted ? "Stopped, and not judged." : error.message;
    if (running[kind] === own) say(note);
    return { note, isStopped: own.signal.aborted };
  } finally {
    if (running[kind] === own) running[kind] = null;
    byId("stop").hidden = !running.chat && !running.check;
  }
}

async function chat() {
  if (running.chat) return say("Wait for the reply, or stop it.");
  const [given, turns] = [sources(), state.turns];
  const turn = { asked: byId("message").value, text: "", note: "The page was left before this was judged." };
  // The model sees all that the screen shows. Some models take no empty turn.
  const messages = turns.flatMap(({ asked, text }) => [{ role: "user", content: asked }, { role: "assistant", content: text || "…" }]);
  messages.push({ role: "user", content: turn.asked });
  const shown = byId("turns").appendChild(shownTurn({ asked: turn.asked }));
  turns.push(turn);
  byId("message").value = "";
  shown.scrollIntoView({ block: "nearest" });
  say("Writing, and then judging…");
  const outcome = await judge("chat", given, async (signal) => {
    const context = given.map(({ text }) => text);
    if (context.length) {
      const asked = turns.slice(-2).map(({ asked }) => asked).join("\n");
      messages.unshift({ role: "system", content: `Answer from these documents.\n\n${await call("page/excerpt", [asked, context], signal)}` });
    }
    const cleanse = { annotate: false, ...(context.length && { context }) };
    for await (const chunk of chunks("v1/chat/completions", { model: state.model, messages, stream: true, cleanse }, signal)) {
      if (chunk.error) throw new Error(chunk.error.message);
      shown.querySelector(".draft").textContent = turn.text += chunk.choices?.[0]?.delta?.content ?? "";
      if (chunk.cleanse) return chunk.cleanse;
    }
    throw new Error("The reply broke off, and was not judged.");
  });
  Object.assign(turn, outcome);
  shown.replaceWith(outcome.html || outcome.isStopped ? shownTurn(turn) : "");
  if (!outcome.html && !outcome.isStopped) {
    turns.pop();
    byId("message").value = [turn.asked, byId("message").value].filter(Boolean).join("\n");
  }
  save();
}

async function check() {
  forgetCheck();
  const [given, answer, question] = [sources(), byId("reply").value, byId("question").value];
  say("Checking…");
  // No context means no sources, where an empty one would mean that a search found none.
  const request = { answer, question, ...(given.length && { context: given.map(({ text }) => text) }) };
  const outcome = await judge("check", given, (signal) => call("v1/check", request, signal));
  if (outcome.isStopped) return;
  showChecked(outcome);
  byId("checked").scrollIntoView({ block: "nearest" });
}

async function greet() {
  try {
    const names = (await call("v1/models")).data.map(({ id }) => id);
    if (!names.includes(state.model)) state.model = names[0];
    byId("model").replaceChildren(...names.map((name) => new Option(name, name, false, name === state.model)));
    byId("choice").hidden = names.length < 2;
    byId("login").hidden = true;
    say(`The model is ${state.model}.`);
  } catch (error) {
    say(error.message);
  }
}

function login() {
  access.key = state.key = byId("key").value.trim();
  greet();
}

function showMode() {
  document.querySelector(`#modes [value=${state.mode}]`).checked = true;
  for (const id of ["chat", "check"]) byId(id).hidden = id !== state.mode;
}

function on(target, type, act) {
  target.addEventListener(type, (event) => {
    event.preventDefault();
    act(event);
  });
}

for (const [form, act] of [["#chat form", chat], ["#check form", check], ["#login", login]]) on(document.querySelector(form), "submit", act);
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    if (type === "drop") add([...event.dataTransfer.files]);
  });
}
on(byId("chosen"), "change", ({ target }) => add([...target.files]).then(() => (target.value = "")));
on(byId("pasted"), "input", changeSources);
for (const id of ["reply", "question"]) on(byId(id), "input", forgetCheck);
on(byId("model"), "change", ({ target }) => (state.model = target.value));
on(byId("modes"), "change", ({ target }) => showMode((state.mode = target.value)));
on(byId("stop"), "click", () => Object.values(running).forEach((request) => request?.abort()));
on(byId("restart"), "click", () => {
  running.chat?.abort();
  state.turns = [];
  byId("turns").replaceChildren();
  byId("message").focus();
  say(sources().length ? "A new chat, with the same sources." : "A new chat.");
});
byId("message").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
};
addEventListener("pagehide", save);
access.key = state.key ?? "";
access.onRefused = () => {
  byId("login").hidden = false;
  byId("key").focus();
};

for (const id of FIELDS) byId(id).value = state[id] ?? "";
byId("turns").replaceChildren(...state.turns.map(shownTurn));
showChecked(state.checked);
showSources();
showMode();
greet();
