// A comparison's changed questions, with the reference on the left.
function side(label, item) {
  return element("div", "", note(label, ...scoresOf(item)), ...answerWithClusters(item));
}

startList({
  kind({ before, after }) {
    if (before.correct !== null && after.correct === !before.correct) return `turned ${gradeOf(after)}`;
    if (before.answer !== after.answer) return "another answer";
    return before.verdict === after.verdict ? "now undetected" : "another verdict";
  },
  texts: ({ before, after }) => [...textsOf(before), ...textsOf(after)],
  entry: ({ before, after }) => element("li", "",
    element("p", "question", before.question),
    note(referencesOf(before), `id ${before.id}`),
    element("div", "sides", side(byId("questions").dataset.reference, before), side(byId("run").value, after))),
});
