// A searchable list. Users' and models' text never becomes markup.
"use strict";

const PAGE = 50;
const REFERENCES_SHOWN = 6;
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function gradeOf(item) {
  if (item.error !== null) return "failed";
  if (item.correct === null) return "ungraded";
  return item.correct ? "right" : "wrong";
}

function textsOf(item) {
  return [item.id, item.question, item.answer, ...item.references, ...item.clusters.map((c) => c.text), ...item.said];
}

function referencesOf({ references }) {
  const hidden = references.length - REFERENCES_SHOWN;
  const shown = references.slice(0, REFERENCES_SHOWN).join(" | ") + (hidden > 0 ? ` and ${hidden} more` : "");
  return shown && `Reference: ${shown}`;
}

function scoresOf(item) {
  return [
    item.probability !== null && `probability ${item.probability.toFixed(2)}`,
    item.scores.cleanse !== null && `Cleanse ${item.scores.cleanse.toFixed(2)}`,
    item.verdict ?? item.status.replaceAll("_", " "),
  ];
}

function note(...parts) {
  return element("p", "note", parts.filter(Boolean).join(" · "));
}

function answerWithClusters(item) {
  const grade = gradeOf(item);
  const cluster = ({ size, text }, number) =>
    element("span", number === item.answer_cluster ? "cluster own" : "cluster", item.said[number] ?? `${size} × ${text}`);
  return [
    element("p", "answer", element("span", `grade ${grade}`, grade), item.error ?? (item.answer || "(no answer)")),
    element("p", "clusters", ...item.clusters.map(cluster)),
  ];
}

// Each argument is a function of one item: its element, its value in the filter, and its texts.
function startList({ entry, kind, texts, unit = "questions" }) {
  const runs = JSON.parse(byId("cases").textContent);
  const list = byId("list");
  const searchText = (item) => (item.searchText ??= texts(item).join("\n").toLowerCase());
  let matches = [];

  function showMore() {
    list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(entry));
    byId("more").hidden = list.children.length === matches.length;
  }

  function search() {
    const all = runs[byId("run").selectedIndex];
    const wanted = byId("grade").value;
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    matches = all.filter((item) =>
      (!wanted || kind(item) === wanted) && words.every((word) => searchText(item).includes(word)));
    byId("count").textContent = `${matches.length} of ${all.length} ${unit}`;
    list.replaceChildren();
    showMore();
  }

  for (const id of ["search", "grade", "run"]) byId(id).addEventListener("input", search);
  byId("more").addEventListener("click", showMore);
  // After Back, a browser restores the controls only once the page has loaded.
  addEventListener("pageshow", ({ persisted }) => persisted || setTimeout(search));
  search();
}
