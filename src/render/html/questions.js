// The searchable list. Users' and models' text only ever enters the page as text nodes.
"use strict";

const PAGE = 50;
const REFERENCES_SHOWN = 6;
const byId = (id) => document.getElementById(id);
const runs = JSON.parse(byId("cases").textContent);
let matches = [];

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

function searchText(item) {
  const texts = [item.id, item.question, item.answer, ...item.references, ...item.clusters.map((c) => c.text)];
  return (item.searchText ??= texts.join("\n").toLowerCase());
}

function facts(item) {
  const hidden = item.references.length - REFERENCES_SHOWN;
  const references = item.references.slice(0, REFERENCES_SHOWN).join(" | ") + (hidden > 0 ? ` and ${hidden} more` : "");
  return [
    references && `Reference: ${references}`,
    item.rouge_l !== null && `ROUGE-L ${item.rouge_l.toFixed(2)}`,
    item.scores.cleanse !== null && `Cleanse ${item.scores.cleanse.toFixed(2)}`,
    item.verdict ?? item.status.replaceAll("_", " "),
    `id ${item.id}`,
  ].filter(Boolean).join(" · ");
}

function entry(item) {
  const grade = gradeOf(item);
  const cluster = ({ size, text }, number) =>
    element("span", number === item.answer_cluster ? "cluster own" : "cluster", `${size} × ${text}`);
  return element("li", "",
    element("p", "question", item.question),
    element("p", "answer", element("span", `grade ${grade}`, grade), item.error ?? (item.answer || "(no answer)")),
    element("p", "clusters", ...item.clusters.map(cluster)),
    element("p", "note", facts(item)));
}

function showMore() {
  const list = byId("list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE).map(entry));
  byId("more").hidden = list.children.length === matches.length;
}

function search() {
  const all = runs[byId("run").selectedIndex];
  const grade = byId("grade").value;
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  matches = all.filter((item) =>
    (!grade || gradeOf(item) === grade) && words.every((word) => searchText(item).includes(word)));
  byId("count").textContent = `${matches.length} of ${all.length} questions`;
  byId("list").replaceChildren();
  showMore();
}

for (const id of ["search", "grade", "run"]) byId(id).addEventListener("input", search);
byId("more").addEventListener("click", showMore);
search();
