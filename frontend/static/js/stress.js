/** The form that launches a stress test. */
import { post } from "./api.js";
import { all, one, reason } from "./dom.js";
import { enableRemoval } from "./jobs.js";

const form = one("#new-test", HTMLFormElement);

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
    one(".error", HTMLElement, form).textContent = reason(refusal);
  }
};
enableRemoval();
