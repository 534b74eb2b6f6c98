/** The page that uploads a model, and opens its study. */
import { request } from "./api.js";
import { one, reason, say } from "./dom.js";

const form = one("#evaluate", HTMLFormElement);
const start = one("#start", HTMLButtonElement);
const stage = one("#stage", HTMLElement);
const refusal = one("#refusal", HTMLElement);
const maxBytes = Number(form.dataset.maxBytes);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new FormData(form);
  // As a file, since a normalisation's numbers may be too long for a field.
  body.append("spec", new Blob([one("#spec", HTMLTextAreaElement).value]), "spec.yaml");
  [start.disabled, refusal.hidden, stage.textContent] = [true, true, "Uploading"];
  try {
    if (/** @type {File} */ (body.get("file")).size > maxBytes) {
      throw new Error(`The model is over the limit of ${maxBytes / 2 ** 20} MiB.`);
    }
    const study = await (await request("/api/evaluations", { method: "POST", body })).json();
    location.assign(`/studies/${study.id}`);
  } catch (error) {
    say(refusal, reason(error)).hidden = false;
  }
  [start.disabled, stage.textContent] = [false, ""];
});
