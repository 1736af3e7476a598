// A report's questions.
startList({
  kind: gradeOf,
  texts: textsOf,
  entry: (item) => element("li", "",
    element("p", "question", item.question),
    ...answerWithClusters(item),
    note(
      referencesOf(item),
      item.rouge_l !== null && `ROUGE-L ${item.rouge_l.toFixed(2)}`,
      ...scoresOf(item),
      `id ${item.id}`)),
});
