"use strict";
// Text from conversations is already in the page. This script only ever sets textContent.
const $ = (id) => document.getElementById(id);
const page = JSON.parse($("top").dataset.page);
const { claims } = page;
const articles = [...document.querySelectorAll("article")];
const entries = [...$("queue").querySelectorAll("button")];

// An answer is {verdict: "pass" | "fail" | "skip", turn, note}, and any of them may be missing.
// Each has its own key, so that two tabs of one page do not overwrite each other's work.
const keyOf = (name) => `agentregress/${page.id}/${name}`;

function load(name) {
  try {
    return JSON.parse(localStorage.getItem(keyOf(name)));
  } catch {
    return null;
  }
}

function keep(name, value) {
  try {
    localStorage.setItem(keyOf(name), JSON.stringify(value));
  } catch {
    $("no-storage").hidden = false;
  }
}

const loadAnswers = () => claims.map((_, index) => load(index) ?? {});
let answers = loadAnswers();
let current = load("current") ?? 0;

const isLabel = (answer) => answer.verdict === "pass" || answer.verdict === "fail";
const opposite = (verdict) => (verdict === "fail" ? "pass" : "fail");
const turnsOf = (index) => [...articles[index].querySelectorAll(".turn")];
const agentTurns = () => turnsOf(current).flatMap((turn, at) => (turn.matches(".assistant") ? [at + 1] : []));
const lacksNote = (index) =>
  claims[index].needsNote && answers[index].verdict === "fail" && !answers[index].note?.trim();
const say = (text) => ($("status").textContent = text);

function blamedTurn(index) {
  return answers[index].verdict === "pass" ? null : (answers[index].turn ?? claims[index].turn);
}

function wording(index, verdict) {
  if (verdict === "skip") return "skipped";
  if (claims[index].needsNote) return verdict === "fail" ? "bad" : "fine";
  return verdict === "fail" ? "violation" : "no violation";
}

function draw() {
  const [claim, answer] = [claims[current], answers[current]];
  entries.forEach((entry, index) => {
    const { verdict } = answers[index];
    const state = entry.querySelector(".state");
    state.textContent = verdict ? wording(index, verdict) + (lacksNote(index) ? ", no note" : "") : "";
    state.className = `state ${isLabel(answers[index]) ? verdict : "muted"}`;
    entry.setAttribute("aria-current", index === current);
    entry.tabIndex = index === current ? 0 : -1;
    articles[index].hidden = index !== current;
  });
  turnsOf(current).forEach((turn, at) => {
    if (!turn.matches(".assistant")) return;
    const button = turn.querySelector("button") ?? turn.appendChild(document.createElement("button"));
    const blamed = at + 1 === blamedTurn(current);
    turn.classList.toggle("blamed", blamed);
    button.textContent = blamed ? "To blame" : "Blame";
    button.setAttribute("aria-label", `${button.textContent}: turn ${at + 1}`);
    button.setAttribute("aria-pressed", blamed);
  });
  for (const [id, verdict] of [["right", claim.verdict], ["wrong", opposite(claim.verdict)], ["skip", "skip"]]) {
    $(id).setAttribute("aria-pressed", answer.verdict === verdict);
    if (id !== "skip") $(id).querySelector("span").textContent = wording(current, verdict);
  }
  if ($("note").value !== (answer.note ?? "")) $("note").value = answer.note ?? "";
  $("note").placeholder = claim.needsNote ? "What went wrong? This becomes the check of its test." : "Your reason";
  const labelled = answers.filter(isLabel).length;
  const skipped = answers.filter(({ verdict }) => verdict === "skip").length;
  $("progress").value = labelled + skipped;
  $("tally").textContent = `${labelled} of ${claims.length} labelled` + (skipped ? `, ${skipped} skipped` : "");
}

function reveal(turn) {
  turnsOf(current)[turn - 1]?.scrollIntoView({ block: "center" });
}

function show(index) {
  current = Math.max(0, Math.min(index, claims.length - 1));
  keep("current", current);
  draw();
  for (const text of articles[current].querySelectorAll(".said")) {
    if (text.scrollHeight > text.clientHeight) text.tabIndex = 0; // so that the keyboard can scroll it
  }
  entries[current].scrollIntoView({ block: "nearest", inline: "nearest" });
  articles[current].querySelector(".turns").focus({ preventScroll: true });
  reveal(answers[current].turn ?? claims[current].cited);
}

function change(fields) {
  keep(current, Object.assign(answers[current], fields));
  $("saved").hidden = true;
  draw();
}

function moveOn() {
  const done = `${current + 1}: ${wording(current, answers[current].verdict)}.`;
  const next = claims.map((_, step) => (current + step) % claims.length).find((index) => !answers[index].verdict);
  show(next ?? current);
  say(next === undefined ? `${done} That was the last. Save the labels.` : done);
}

function decide(verdict) {
  change({ verdict });
  if (lacksNote(current)) {
    $("note").focus();
    say("Say what went wrong, then press Enter.");
  } else if (verdict === "fail" && claims[current].verdict === "pass" && !blamedTurn(current)) {
    say("Click the first offending turn, then go on with J.");
  } else {
    moveOn();
  }
}

function blame(turn) {
  change({ verdict: "fail", turn });
  say(`${current + 1}: ${wording(current, "fail")}, at turn ${turn}.`);
}

function shiftBlame(step) {
  const turns = agentTurns();
  const at = turns.indexOf(blamedTurn(current));
  const turn = at < 0 ? turns.at(step > 0 ? 0 : -1) : (turns[at + step] ?? turns[at]);
  blame(turn);
  reveal(turn);
}

function save() {
  const lines = claims.flatMap(({ conversation_id, policy_id, content_hash }, index) => {
    const { verdict, note } = answers[index];
    const label = { conversation_id, policy_id, verdict, turn: blamedTurn(index), note, content_hash };
    return isLabel(answers[index]) ? [JSON.stringify(label) + "\n"] : [];
  });
  if (!lines.length) return say("There is no label to save yet.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  link.download = page.fileName;
  link.click();
  $("saved").hidden = false;
  const unanswered = answers.filter((answer) => answer.note && !isLabel(answer)).length;
  say(`Saved ${lines.length}.` + (unanswered ? ` Left out ${unanswered} with a note and no answer.` : ""));
}

const actions = {
  r: () => decide(claims[current].verdict),
  w: () => decide(opposite(claims[current].verdict)),
  s: () => decide("skip"),
  u: () => {
    change({ verdict: undefined, turn: undefined });
    say(`${current + 1}: no answer.`);
  },
  j: () => show(current + 1),
  k: () => show(current - 1),
  e: () => shiftBlame(-1),
  l: () => shiftBlame(1),
  n: () => $("note").focus(),
};

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if ((event.ctrlKey || event.metaKey) && key === "s") {
    save();
  } else if (event.target === $("note")) {
    if (event.isComposing || !["enter", "escape"].includes(key)) return;
    key === "enter" && answers[current].verdict ? moveOn() : show(current);
  } else {
    if (event.ctrlKey || event.metaKey || event.altKey || !$("shortcuts").checked || !actions[key]) return;
    if (!event.repeat || "jkel".includes(key)) actions[key](); // a held key must not label the whole queue
  }
  event.preventDefault();
});

$("items").addEventListener("click", ({ target }) => {
  if (target.dataset.turn) return reveal(Number(target.dataset.turn));
  const turn = turnsOf(current).indexOf(target.closest(".turn")) + 1;
  if (!turn || (!target.matches("button") && String(getSelection()))) return; // selecting text is no click
  agentTurns().includes(turn) ? blame(turn) : say("Only a turn of the agent can be blamed.");
});
entries.forEach((entry, index) => entry.addEventListener("click", () => show(index)));
for (const [id, action] of Object.entries({ right: actions.r, wrong: actions.w, skip: actions.s, clear: actions.u, save })) {
  $(id).addEventListener("click", action);
}
$("note").addEventListener("input", () => change({ note: $("note").value }));
$("shortcuts").checked = load("shortcuts") ?? true;
$("shortcuts").addEventListener("change", () => keep("shortcuts", $("shortcuts").checked));
addEventListener("storage", () => {
  answers = loadAnswers();
  draw();
});
show(current);
