/**
 * Behaviour that templates ask for by attribute. Listeners sit on the document, because live
 * updates add and remove the elements.
 */
import { request, send } from "./api.js";
import { all, isTick, one, reason, remember, say, toast } from "./dom.js";
import { deleteAndLeave, refresh } from "./live.js";

/** @param {string} question */
export function confirmed(question) {
  const dialog = one("#confirm", HTMLDialogElement);
  one("p", HTMLElement, dialog).textContent = question;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

/**
 * By address, as an update may turn Pause into Resume before the answer comes. Not `disabled`, which
 * would take the focus from a button.
 * @type {Set<string>}
 */
const pressed = new Set();

/**
 * Post once, however often the button is clicked meanwhile, and open any study that this makes.
 * @param {string} url
 */
async function press(url) {
  if (pressed.has(url)) return;
  pressed.add(url);
  const response = await request(url, { method: "POST" }).catch((error) => {
    pressed.delete(url);
    throw error;
  });
  const made = response.headers.get("Location")?.match(/^\/api(\/studies\/\d+)$/);
  if (made) {
    addEventListener("pagehide", () => pressed.delete(url), { once: true });
    return location.assign(made[1]);
  }
  pressed.delete(url);
  await refresh();
}

/** @param {HTMLElement} button */
async function act(button) {
  const { confirm, post: postUrl, delete: deleteUrl, opens, fills, selectAll } = button.dataset;
  if (confirm && !(await confirmed(confirm))) return;
  if (postUrl) {
    await press(postUrl);
  } else if (deleteUrl) {
    await deleteAndLeave(deleteUrl, "/");
  } else if (opens) {
    const dialog = one(opens, HTMLDialogElement);
    if (fills) fill(one("form", HTMLFormElement, dialog), JSON.parse(fills));
    dialog.showModal();
  } else if (selectAll) {
    // The clipboard API exists only on HTTPS and localhost; a lab's server is often neither.
    getSelection()?.selectAllChildren(one(selectAll, HTMLElement));
    document.execCommand("copy");
  }
}

/** @param {HTMLFormElement} form */
function fieldsOf(form) {
  return [...all("input", HTMLInputElement, form), ...all("textarea", HTMLTextAreaElement, form)];
}

/**
 * @param {HTMLFormElement} form
 * @param {Record<string, string>} values
 */
function fill(form, values) {
  for (const field of fieldsOf(form)) field.defaultValue = values[field.name];
  one(".error", HTMLElement, form).textContent = "";
  form.reset();
}

/** @param {HTMLInputElement | HTMLTextAreaElement} field Its `data-list` may name what separates its items. */
function answerOf({ type, value, dataset: { list } }) {
  if (type === "number" && value) return Number(value);
  return list === undefined ? value : value.split(list || /[\s,]/).filter((item) => item.trim());
}

/**
 * Send what a dialog asks for, and show a refusal there.
 * @param {HTMLFormElement} form Its `data-asks` is the method, if that is not POST.
 */
async function sendAnswers(form) {
  const method = form.dataset.asks || "POST";
  // A field that was left alone must not undo a change made elsewhere meanwhile.
  const fields = fieldsOf(form).filter((field) => method !== "PATCH" || field.value !== field.defaultValue);
  const error = one(".error", HTMLElement, form);
  try {
    await send(method, form.action, Object.fromEntries(fields.map((field) => [field.name, answerOf(field)])));
    error.textContent = "";
    form.reset();
    form.closest("dialog")?.close();
    await refresh();
  } catch (refusal) {
    say(error, reason(refusal));
  }
}

/**
 * Every control of a form by name. Boxes of which none is ticked keep their key, with no value, since
 * an absent key stands for all.
 * @param {HTMLFormElement} form
 */
function choicesOf(form) {
  const data = new FormData(form);
  const choices = all("[name]", Element, form).map((control) => {
    const name = control.getAttribute("name") ?? "";
    const values = data.getAll(name).map(String);
    return [name, isTick(control) ? (values.length ? values : [""]) : values[0]];
  });
  return Object.fromEntries(choices);
}

/**
 * Put a view's controls in its address; the server then renders what they choose.
 * @param {HTMLFormElement} form Its `data-relists` names the controls that change its table, if not all do.
 * @param {HTMLInputElement | HTMLSelectElement} changed
 */
function choose(form, changed) {
  if (!changed.reportValidity()) return;
  // A value that was refused earlier must not hold up this choice, nor seem to be part of it.
  for (const refused of all("input:invalid", HTMLInputElement, form)) {
    refused.value = new URLSearchParams(location.search).get(refused.name) ?? refused.defaultValue;
  }
  const relists = form.dataset.relists?.split(" ").includes(changed.name) ?? true;
  remember({ ...choicesOf(form), ...(relists && { page: "" }) });
  dispatchEvent(new Event("chosen"));
  refresh();
}

/**
 * Sorting or paging a table patches the page, so that focus and scrolling stay.
 * @param {HTMLAnchorElement} link Its `data-stay` names the keys that it changes.
 */
function follow(link) {
  const wanted = new URL(link.href).searchParams;
  const keys = link.dataset.stay?.split(" ") ?? [];
  remember(Object.fromEntries(keys.map((key) => [key, wanted.getAll(key)])));
  refresh();
}

export function enableActions() {
  document.addEventListener("click", (event) => {
    const target = event.target instanceof Element && event.target.closest("button, [data-stay]");
    if (target instanceof HTMLButtonElement) act(target).catch(toast);
    else if (target instanceof HTMLAnchorElement && !event.ctrlKey && !event.metaKey) {
      event.preventDefault();
      follow(target);
    }
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (!(form instanceof HTMLFormElement)) return;
    if (form.matches("[data-asks]") && !event.submitter?.hasAttribute("formmethod")) {
      event.preventDefault();
      sendAnswers(form);
    } else if (form.matches("[data-view]")) event.preventDefault();
  });
  document.addEventListener("input", ({ target }) => {
    const isSearch = target instanceof HTMLInputElement && target.type === "search";
    if (isSearch && target.form?.matches("[data-view]")) choose(target.form, target);
  });
  document.addEventListener("change", ({ target }) => {
    const isControl = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    if (isControl && target.form?.matches("[data-view]")) choose(target.form, target);
  });
}
