/**
 * The launch page. The YAML is the spec, and the form is a view of it: the server writes the fields
 * that were edited into the YAML, checks that, and words the other fields.
 *
 * @import {Problem} from "./api.js"
 * @typedef {Record<string, string>} Texts
 * @typedef {{problems: Problem[], yaml: string, curl: string, preset: string,
 *   values: Texts | null, inherited: Texts | null, estimate: string,
 *   layout: object, fields: string | null}} Draft
 */
import { RequestError, post, request } from "./api.js";
import { all, inTurn, labelOf, one, reason, say } from "./dom.js";

const TYPING_PAUSE_MS = 250;

const form = one("#spec", HTMLFormElement);
const yaml = one("#yaml", HTMLTextAreaElement);
const estimate = one("#estimate", HTMLElement);
const launchButton = one("#launch", HTMLButtonElement);
const priority = one("#priority", HTMLInputElement);
const fields = () => all("[data-path]", HTMLElement, form);
/** @type {Texts} The fields that were edited since the YAML was. */
let changes = {};
let edits = 0;
let typing = 0;
/** @type {Problem[]} */
let problems = [];

// The history entry names the draft, so Reload and Back find it and a new visit starts afresh.
const [arrival] = performance.getEntriesByType("navigation");
if (!history.state || (arrival instanceof PerformanceNavigationTiming && arrival.type === "navigate")) {
  history.replaceState({ draft: `draft-${Date.now()}` }, "");
}
const draftKey = history.state.draft;

function saveDraft() {
  sessionStorage.setItem(draftKey, JSON.stringify({ text: yaml.value, changes }));
}

function restoreDraft() {
  const saved = sessionStorage.getItem(draftKey);
  if (saved) ({ text: yaml.value, changes } = JSON.parse(saved));
}

/** @param {Texts} values */
function fillForm(values) {
  for (const control of form.elements) {
    const isTyped = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
    if (!(isTyped || control instanceof HTMLSelectElement)) continue;
    const value = values[control.name] ?? "";
    if (control instanceof HTMLInputElement && control.type === "checkbox") {
      control.checked = value.toLowerCase().split(", ").includes(control.value.toLowerCase());
    } else if (control.value !== value) control.value = value;
  }
}

/**
 * Show in each blank field the value that applies if it stays blank.
 * @param {Texts} inherited
 */
function showInherited(inherited) {
  for (const input of all("input[type=text]", HTMLInputElement, form)) {
    input.placeholder = inherited[input.name] || "none";
  }
  for (const select of all("select:has([value=''])", HTMLSelectElement, form)) {
    if (!select.value) select.options[0].text = `${inherited[select.name] ?? "none"} (default)`;
  }
}

/** @param {Problem} problem */
function fieldOf(problem) {
  // The innermost: `task` is a field, and so is each of its settings.
  return fields().findLast((field) => `${problem.field}.`.startsWith(`${field.dataset.path}.`));
}

/** @param {Problem[]} found */
function showProblems(found) {
  problems = found;
  for (const field of fields()) {
    const own = found.filter((problem) => fieldOf(problem) === field);
    const texts = own.map((problem) => {
      const within = problem.field.slice(`${field.dataset.path}.`.length);
      return within ? `${within}: ${problem.message}` : problem.message;
    });
    say(one(".error", HTMLElement, field), texts.join("; "));
    for (const control of field.querySelectorAll("input, select, textarea")) {
      control.ariaInvalid = own.length ? "true" : null;
    }
    if (own.length) field.closest("details")?.setAttribute("open", "");
  }
  const list = one("#problems", HTMLElement);
  list.hidden = found.length === 0;
  list.replaceChildren(
    ...found.map(({ field, message }) =>
      // The path tells apart the algorithms' like fields, and finds the place in the YAML.
      say(document.createElement("li"), message, field && `${[...new Set([labelOf(field), field])].join(" · ")}: `),
    ),
  );
}

/** @param {unknown} error */
function showRefusal(error) {
  const named = error instanceof RequestError && error.problems.length > 0;
  showProblems(named ? error.problems : [{ field: "", message: reason(error) }]);
}

function showAlgorithms() {
  const data = new FormData(form);
  for (const group of all("[data-algorithm]", HTMLElement, form)) {
    const names = [...data.getAll("algorithms"), data.get("algorithm")];
    const chosen = names.includes(group.dataset.algorithm ?? "");
    group.hidden = !chosen && !group.querySelector("[aria-invalid]");
  }
}

/** @param {Draft} draft */
function showDraft(draft) {
  if (draft.fields) {
    const focused = form.contains(document.activeElement) && document.activeElement?.id;
    form.innerHTML = draft.fields;
    form.dataset.layout = JSON.stringify(draft.layout);
    if (focused) document.getElementById(focused)?.focus();
    changes = {}; // the YAML has them, and some were of fields that are gone
  }
  if (draft.yaml !== yaml.value) yaml.value = draft.yaml;
  if (draft.fields) saveDraft();
  if (draft.values) fillForm({ ...draft.values, ...changes });
  if (draft.inherited) showInherited(draft.inherited);
  for (const link of all(".presets a", HTMLAnchorElement)) {
    link.ariaCurrent = link.search === `?preset=${draft.preset}` ? "true" : null;
  }
  one("#curl", HTMLElement).textContent = draft.curl;
  estimate.innerHTML = draft.estimate;
  showProblems(draft.problems);
}

const check = inTurn(async () => {
  const edit = edits;
  try {
    const body = { yaml: yaml.value, values: changes, layout: JSON.parse(form.dataset.layout ?? "{}") };
    const draft = await (await post("/launch/check", body)).json();
    if (edit !== edits) return;
    showDraft(draft);
  } catch (error) {
    showRefusal(error);
  }
  showAlgorithms();
  estimate.ariaBusy = String(edit !== edits);
});

/** @param {Event} event */
function edited({ target }) {
  const path = target instanceof Element && target.getAttribute("name");
  changes = path ? { ...changes, [path]: new FormData(form).getAll(path).join(", ") } : {};
  edits += 1;
  estimate.ariaBusy = "true";
  clearTimeout(typing);
  typing = setTimeout(check, TYPING_PAUSE_MS);
  saveDraft();
}

async function launch() {
  if (!priority.reportValidity()) return;
  launchButton.disabled = true;
  clearTimeout(typing);
  await check();
  try {
    if (problems.length === 0) {
      const headers = { "Content-Type": "application/yaml" };
      const url = `/api/studies?priority=${priority.valueAsNumber}`;
      const response = await request(url, { method: "POST", headers, body: yaml.value });
      location.assign(`/studies/${(await response.json()).id}`);
      return;
    }
  } catch (error) {
    showRefusal(error);
  }
  launchButton.disabled = false;
  const faulty = (Object.keys(changes).length && form.querySelector("[aria-invalid]")) || yaml;
  if (faulty instanceof HTMLElement) faulty.focus();
}

form.addEventListener("input", edited);
yaml.addEventListener("input", edited);
// The button is not the form's own, so Enter in a field cannot start hours of training.
launchButton.addEventListener("click", launch);
restoreDraft();
addEventListener("pageshow", () => {
  launchButton.disabled = false;
  check();
});
