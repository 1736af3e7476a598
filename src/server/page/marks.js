// A judged reply as elements. Text only ever becomes text nodes, never markup.

// So many characters of a source are shown on each side of the place that decides.
const AROUND = 160;

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

// Offsets count code points, and JavaScript's own count UTF-16 units.
export const slice = (text, start, end) => Array.from(text).slice(Math.max(start, 0), end).join("");

function rounded(probability) {
  const percent = Math.round(probability * 20) * 5;
  return percent < 5 ? "under 5%" : percent > 95 ? "over 95%" : `about ${percent}%`;
}

export function conclusion({ probability, probability_basis, sentences = [], warnings, error }) {
  if (probability === null) {
    return error ?? warnings.find((own) => own.code === "no_probability")?.message ?? "no probability";
  }
  const claims = sentences.filter((own) => own.scores);
  const doubtful = claims.filter((own) => own.doubtful).length;
  const caveat = probability_basis === "general" ? " (approximate)" : "";
  return claims.length > 1
    ? `${doubtful} of ${claims.length} claims in doubt; ${rounded(probability)} likely that none is wrong${caveat}`
    : `${rounded(probability)} likely to be right${caveat}`;
}

function evidence(sentence, assessment, sources) {
  const chance = sentence.probability === null ? null : `${rounded(sentence.probability)} likely to be right`;
  const finding = [[sentence.support, chance].filter(Boolean).join(", "), sentence.reason].filter(Boolean).join(": ");
  const parts = [element("p", "finding", finding)];
  const source = sources[sentence.source?.index];
  if (source !== undefined) {
    const { start, end } = sentence.source;
    const place = element("mark", "", slice(source, start, end));
    const [before, after] = [slice(source, start - AROUND, start), slice(source, end, end + AROUND)];
    parts.push(element("p", "soft", "In the sources:"), element("blockquote", "", before, place, after));
  }
  if (sentence.support !== null || sentence.unchecked) return parts;
  const samples = assessment.samples.map((own) => own.text).filter(Boolean);
  for (const [title, texts] of [["Samples that say otherwise:", sentence.dissent ?? []], ["All samples:", samples]]) {
    if (texts.length) parts.push(element("p", "soft", title), ...texts.map((text) => element("blockquote", "", text)));
  }
  return parts;
}

// A sentence's text, with its doubtful words in bold.
function words(text, { start, end, spans = [] }) {
  const cuts = [start, ...spans.flat(), end];
  const parts = cuts.slice(1).map((cut, at) => slice(text, cuts[at], cut));
  return parts.map((part, at) => (at % 2 ? element("strong", "", part) : part));
}

// `sources` are the texts that the sentences' places refer to.
export function judged(text, assessment, sources) {
  const [marked, panel] = [element("div", "text"), element("div", "evidence")];
  panel.hidden = true;
  panel.setAttribute("aria-live", "polite");
  let at = 0;
  for (const sentence of (assessment.sentences ?? []).filter((own) => own.scores || own.unchecked)) {
    // A real button cannot wrap from one line to the next.
    const button = element("span", sentence.doubtful || sentence.unchecked ? "sentence doubtful" : "sentence", ...words(text, sentence));
    Object.assign(button, { role: "button", tabIndex: 0, ariaExpanded: "false" });
    if (sentence.doubtful) button.ariaLabel = `Doubtful: ${sentence.text}`;
    if (sentence.unchecked) button.ariaLabel = `Not checked: ${sentence.text}`;
    button.onclick = () => {
      panel.hidden = button.ariaExpanded === "true";
      for (const other of marked.children) other.ariaExpanded = String(other === button && !panel.hidden);
      panel.replaceChildren(...evidence(sentence, assessment, sources));
      panel.scrollIntoView({ block: "nearest" });
    };
    button.onkeydown = (event) => {
      const closes = event.key === "Escape" && button.ariaExpanded === "true";
      if (event.key !== "Enter" && event.key !== " " && !closes) return;
      event.preventDefault();
      button.click();
    };
    marked.append(slice(text, at, sentence.start), button);
    at = sentence.end;
  }
  marked.append(slice(text, at));
  const said = ["no_probability", "approximate_probability"];
  const warnings = assessment.warnings.filter((own) => !said.includes(own.code));
  const notes = warnings.map((own) => element("p", "soft", own.message));
  return [marked, panel, element("p", "conclusion", conclusion(assessment)), ...notes];
}
