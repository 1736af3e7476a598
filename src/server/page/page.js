// The forms, and their calls to the server.

import { conclusion, element, judged, slice } from "./marks.js";

const byId = (id) => document.getElementById(id);
const say = (text) => (byId("status").textContent = text);
let key = "";
let model;
let turns = [];
// It is null unless a request is under way.
let running = null;

async function call(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
    body: body && JSON.stringify(body),
    signal: running?.signal,
  });
  if (response.status === 401) {
    byId("login").hidden = false;
    byId("key").focus();
    throw new Error(key ? "That key is wrong." : "Enter the server's key first.");
  }
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function* chunks(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read; !(read = await reader.read()).done; ) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    for (const line of lines.filter((own) => own.startsWith("data: {"))) yield JSON.parse(line.slice(6));
  }
}

// `work` fills the article, and gives the assessment.
async function show(article, work) {
  running = new AbortController();
  byId("stop").disabled = false;
  try {
    say(`Done: ${conclusion(await work())}.`);
  } catch (error) {
    const message = error.name === "AbortError" ? "Stopped, and not judged." : error.message;
    article.append(element("p", "failure", message));
    say(message);
  }
  running = null;
  byId("stop").disabled = true;
}

async function chat() {
  const asked = { role: "user", content: byId("message").value };
  const [article, draft] = [element("article"), element("div", "text")];
  article.append(draft);
  byId("turns").append(element("div", "asked", asked.content), article);
  const documents = byId("documents").value.trim();
  const system = { role: "system", content: `Answer from these documents.\n\n${documents}` };
  const messages = [...(documents ? [system] : []), ...turns, asked];
  const cleanse = { annotate: false, ...(documents && { context: documents }) };
  say("Writing, and then judging…");
  await show(article, async () => {
    const response = await call("v1/chat/completions", { model, messages, stream: true, cleanse });
    byId("message").value = "";
    for await (const chunk of chunks(response)) {
      if (chunk.error) throw new Error(chunk.error.message);
      draft.append(chunk.choices[0]?.delta?.content ?? "");
      const found = chunk.cleanse;
      if (!found) continue;
      const isWithheld = chunk.choices[0].finish_reason === "content_filter";
      if (!isWithheld) turns.push(asked, { role: "assistant", content: draft.textContent });
      const pasted = ({ origin, message, start, end }) =>
        ({ request: documents, messages: slice(messages[message]?.content ?? "", start, end) })[origin];
      const text = isWithheld ? "This reply is withheld." : draft.textContent;
      article.replaceChildren(...judged(text, found, (found.sources_used ?? []).map(pasted)));
      return found;
    }
    throw new Error("The reply broke off, and was not judged.");
  });
}

const isOverruled = ({ warnings }) => warnings.some((warning) => warning.code === "sources_ignored");

async function check() {
  const [answer, context, question] = ["reply", "sources", "question"].map((id) => byId(id).value);
  const article = element("article");
  byId("checked").replaceChildren(article);
  say("Checking…");
  await show(article, async () => {
    // An empty box means no sources, where an empty text would mean that a search found none.
    const found = await (await call("v1/check", { answer, question, ...(context.trim() && { context }) })).json();
    article.append(...judged(answer, found, context.trim() && !isOverruled(found) ? [context] : []));
    article.scrollIntoView({ block: "nearest" });
    return found;
  });
}

async function greet() {
  try {
    model = (await (await call("v1/models")).json()).data[0].id;
    say(`The model is ${model}.`);
    byId("login").hidden = true;
  } catch (error) {
    say(error.message);
  }
}

function login() {
  key = byId("key").value.trim();
  greet();
}

function showMode() {
  const mode = document.querySelector("#modes :checked").value;
  for (const id of ["chat", "check"]) byId(id).hidden = id !== mode;
}

for (const [form, act] of [["#chat form", chat], ["#check form", check], ["#login", login]]) {
  document.querySelector(form).onsubmit = (event) => {
    event.preventDefault();
    if (!running) act();
  };
}
byId("message").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.requestSubmit();
};
byId("modes").onchange = showMode;
byId("stop").onclick = () => running?.abort();
byId("restart").onclick = () => {
  running?.abort();
  turns = [];
  byId("turns").replaceChildren();
  byId("message").focus();
};
showMode();
greet();
