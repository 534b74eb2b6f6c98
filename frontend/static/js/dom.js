/**
 * The element that a page must have.
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 * @returns {T}
 */
export function one(selector, type, root = document) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new Error(`The page lacks ${selector}`);
  return found;
}

/**
 * @template {Element} T
 * @param {string} selector
 * @param {new () => T} type
 * @param {ParentNode} root
 * @returns {T[]}
 */
export function all(selector, type, root = document) {
  return [...root.querySelectorAll(selector)].flatMap((found) => (found instanceof type ? found : []));
}

/**
 * Show a message, with what stands between backticks as code. None of it is read as HTML.
 * @template {Element} T
 * @param {T} box
 * @param {string} message
 * @param {string} lead Goes before it just as it is, as a user's own name for something must.
 */
export function say(box, message, lead = "") {
  const parts = message.split("`");
  const paired = parts.length % 2 ? parts : [message];
  const code = (/** @type {string} */ textContent) => Object.assign(document.createElement("code"), { textContent });
  // One child, or a grid would give each part a row.
  const line = document.createElement("span");
  line.append(lead, ...paired.map((part, at) => (at % 2 ? code(part) : part)));
  box.replaceChildren(...(line.textContent ? [line] : []));
  return box;
}

/**
 * Tell the user of an action that failed, until their next click or key.
 * @param {unknown} error
 */
export function toast(error) {
  const box = one("#toast", HTMLElement);
  say(box, reason(error));
  box.hidden = false;
  for (const type of ["pointerdown", "keydown"]) {
    addEventListener(type, () => (box.hidden = true), { once: true });
  }
}

/**
 * Keep controls that the page acts on by itself in the address, unless they are as they began.
 * Returns a function that does so, for a change that raises no event.
 * @param {(HTMLInputElement | HTMLSelectElement)[]} controls
 */
export function keepInAddress(controls) {
  const asked = new URLSearchParams(location.search);
  /** @param {HTMLInputElement | HTMLSelectElement} control */
  const read = (control) => (isTick(control) ? String(control.checked) : control.value);
  const first = controls.map(read);
  const keep = () => {
    const changed = controls.map((control, at) => [control.id, read(control) === first[at] ? "" : read(control)]);
    remember(Object.fromEntries(changed));
  };
  controls.forEach((control, at) => {
    const value = asked.get(control.id) ?? first[at];
    if (isTick(control)) control.checked = value === "true";
    else control.value = value;
    if (!control.value) control.value = first[at];
    control.addEventListener("change", keep);
  });
  return keep;
}

/**
 * @param {unknown} control
 * @returns {control is HTMLInputElement & {type: "checkbox"}}
 */
export function isTick(control) {
  return control instanceof HTMLInputElement && control.type === "checkbox";
}

/** @param {unknown} error */
export function reason(error) {
  if (!(error instanceof Error)) return String(error);
  const { problems } = /** @type {{problems?: {field: string, message: string}[]}} */ (error);
  if (!problems?.length) return error.message;
  return problems.map(({ field, message }) => (field ? `${labelOf(field)}: ${message}` : message)).join("\n");
}

/**
 * What this page calls a field of a request, or else the field's own name.
 * @param {string} field
 */
export function labelOf(field) {
  const [control] = document.getElementsByName(field.replace(/^conditions\./, ""));
  const { labels, type } = /** @type {Partial<HTMLInputElement>} */ (control ?? {});
  const group = type === "checkbox" ? control?.closest("fieldset")?.querySelector("legend") : null;
  return (group ?? labels?.[0])?.firstChild?.textContent?.trim() || field;
}

/**
 * Put choices in the address, so that it names this view. An empty string removes its key, as
 * does an empty list.
 * @param {Record<string, string | string[]>} choices
 */
export function remember(choices) {
  const url = new URL(location.href);
  for (const [key, value] of Object.entries(choices)) {
    url.searchParams.delete(key);
    for (const item of value ? [value].flat() : []) url.searchParams.append(key, item);
  }
  history.replaceState(null, "", url);
}

/**
 * Wrap `work` so that it never overlaps itself: calls made meanwhile become one more run.
 * @param {() => Promise<void>} work
 * @returns {() => Promise<void>}
 */
export function inTurn(work) {
  let running = Promise.resolve();
  let waiting = false;
  return () => {
    if (!waiting) {
      waiting = true;
      const next = () => {
        waiting = false;
        return work();
      };
      running = running.then(next, next);
    }
    return running;
  };
}
