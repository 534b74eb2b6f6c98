/**
 * The launch page. The form and the YAML are two views of one spec: whichever was edited last is
 * sent to the server, which checks it and words the other.
 *
 * @import {Problem} from "./api.js"
 * @typedef {Record<string, string>} Texts
 * @typedef {{problems: Problem[], yaml: string | null, curl: string, preset: string,
 *   values: Texts | null, inherited: Texts | null, estimate: string,
 *   kind: string, fields: string | null}} Draft
 */
import { RequestError, post, request } from "./api.js";
import { all, inTurn, one, reason } from "./dom.js";

const TYPING_PAUSE_MS = 250;

const form = one("#spec", HTMLFormElement);
const yaml = one("#yaml", HTMLTextAreaElement);
const launchButton = one("#launch", HTMLButtonElement);
const fields = () => all("[data-path]", HTMLElement, form);
/** @type {"form" | "yaml"} */
let source = "form";
let edits = 0;
let typing = 0;
/** @type {Problem[]} */
let problems = [];

/** @returns {Texts} */
function readForm() {
  const data = new FormData(form);
  const paths = ["preset", ...fields().map((field) => field.dataset.path ?? "")];
  return Object.fromEntries(paths.map((path) => [path, data.getAll(path).join(", ")]));
}

/** @param {Texts} values */
function fillForm(values) {
  for (const control of form.elements) {
    const isTyped = control instanceof HTMLInputElement || control instanceof HTMLTextAreaElement;
    if (!(isTyped || control instanceof HTMLSelectElement)) continue;
    const value = values[control.name] ?? "";
    if (control instanceof HTMLInputElement && control.type === "checkbox") {
      control.checked = value.split(", ").includes(control.value);
    } else control.value = value;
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
    if (!select.value) select.options[0].text = `${inherited[select.name]} (default)`;
  }
}

/** @param {Problem} problem */
function fieldOf(problem) {
  return fields().find((field) => `${problem.field}.`.startsWith(`${field.dataset.path}.`));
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
    one(".error", HTMLElement, field).textContent = texts.join("; ");
    for (const control of field.querySelectorAll("input, select, textarea")) {
      control.ariaInvalid = own.length ? "true" : null;
    }
    if (own.length) field.closest("details")?.setAttribute("open", "");
  }
  const list = one("#problems", HTMLElement);
  list.hidden = found.length === 0;
  list.replaceChildren(
    ...found.map(({ field, message }) =>
      Object.assign(document.createElement("li"), {
        textContent: field ? `${field}: ${message}` : message,
      }),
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

const check = inTurn(async () => {
  const edit = edits;
  try {
    const body = source === "yaml" ? { yaml: yaml.value } : { values: readForm() };
    /** @type {Draft} */
    const draft = await (await post("/launch/check", { ...body, kind: form.dataset.kind })).json();
    if (edit !== edits) return;
    if (draft.fields) {
      form.innerHTML = draft.fields;
      form.dataset.kind = draft.kind;
    }
    if (source === "form") yaml.value = draft.yaml ?? yaml.value;
    else if (draft.values) fillForm({ ...draft.values, preset: draft.preset });
    if (draft.inherited) showInherited(draft.inherited);
    for (const link of all(".presets a", HTMLAnchorElement)) {
      link.ariaCurrent = link.search === `?preset=${readForm().preset}` ? "true" : null;
    }
    one("#curl", HTMLElement).textContent = draft.curl;
    one("#estimate", HTMLElement).innerHTML = draft.estimate;
    showProblems(draft.problems);
  } catch (error) {
    showRefusal(error);
  }
  showAlgorithms();
});

/** @param {typeof source} where */
function edited(where) {
  source = where;
  edits += 1;
  clearTimeout(typing);
  typing = setTimeout(check, TYPING_PAUSE_MS);
}

async function launch() {
  launchButton.disabled = true;
  clearTimeout(typing);
  await check();
  try {
    if (problems.length === 0) {
      const headers = { "Content-Type": "application/yaml" };
      const response = await request("/api/studies", { method: "POST", headers, body: yaml.value });
      location.assign(`/studies/${(await response.json()).id}`);
      return;
    }
  } catch (error) {
    showRefusal(error);
  }
  launchButton.disabled = false;
  const faulty = source === "form" ? form.querySelector("[aria-invalid]") : yaml;
  if (faulty instanceof HTMLElement) faulty.focus();
}

form.addEventListener("input", () => edited("form"));
yaml.addEventListener("input", () => edited("yaml"));
// The button is not the form's own, so Enter in a field cannot start hours of training.
launchButton.addEventListener("click", launch);
addEventListener("pageshow", () => {
  launchButton.disabled = false;
  check();
});
