/** The form that launches a stress test. */
import { post } from "./api.js";
import { all, one, reason, remember, say } from "./dom.js";
import { enableRemoval } from "./jobs.js";

// Pin the test that is shown, or the link would open a newer one.
for (const shown of all("[data-test]", HTMLElement)) remember({ test: shown.dataset.test ?? "" });

/** @param {HTMLFormElement} form */
function enable(form) {
  const pilot = one("[name=run_id]", HTMLSelectElement, form);

  // The values suit the task of one variant. A field that has been typed in keeps what was typed.
  pilot.onchange = () => {
    const variant = JSON.parse(form.dataset.variants ?? "{}")[pilot.value];
    const defaults = JSON.parse(form.dataset.defaults ?? "{}")[variant];
    for (const list of all("[data-list]", HTMLInputElement, form)) list.defaultValue = defaults[list.name];
  };

  form.onsubmit = async (event) => {
    event.preventDefault();
    const lists = all("[data-list]", HTMLInputElement, form).map(({ name, value }) => [
      name,
      value.match(/[^\s,]+/g) ?? [],
    ]);
    const wanted = Object.fromEntries([...new FormData(form), ...lists]);
    if (isNaN(Number(wanted.run_id))) [wanted.baseline, wanted.run_id] = [wanted.run_id, undefined];
    try {
      const { id } = await (await post(form.action, wanted)).json();
      location.assign(`?test=${id}`);
    } catch (refusal) {
      say(one(".error", HTMLElement, form), reason(refusal));
    }
  };
}

all("#new-test", HTMLFormElement).forEach(enable); // a guest has none
enableRemoval();
