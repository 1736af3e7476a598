// Checked replies. Each one's `html` was escaped when it was made.
startList({
  unit: "replies",
  kind: (item) => item.outcome,
  texts: (item) => [item.id, item.question, item.answer, item.cited],
  entry: (item) => element("li", "",
    element("p", "question", element("span", `grade ${item.outcome}`, item.outcome), item.question),
    Object.assign(element("div", ""), { innerHTML: item.html }),
    note(`id ${item.id}`, item.correct !== null && `labelled ${item.correct ? "right" : "wrong"}`)),
});
