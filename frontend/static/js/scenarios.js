/** The Scenarios page: upload files as a set, and open what was made of them. */
import { request } from "./api.js";
import { one, reason, say } from "./dom.js";
import { enableRemoval } from "./jobs.js";

const form = one("#new-set", HTMLFormElement);
const start = one("button", HTMLButtonElement, form);
const stage = one("#stage", HTMLElement);
const refusal = one("#refusal", HTMLElement);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  [start.disabled, refusal.hidden, stage.textContent] = [true, true, "Uploading and reading"];
  try {
    // A browser whose upload is cut short reports a lost connection in place of the server's reason.
    const files = [...(one("[type=file]", HTMLInputElement, form).files ?? [])];
    const limit = Number(form.dataset.maxBytes);
    if (files.reduce((sum, file) => sum + file.size, 0) > limit) {
      throw new Error(`The files are over the limit of ${limit / 2 ** 30} GiB.`);
    }
    const response = await request("/api/scenario-sets", { method: "POST", body: new FormData(form) });
    location.assign(`?${new URLSearchParams({ name: (await response.json()).name })}`);
  } catch (error) {
    say(refusal, reason(error)).hidden = false;
  }
  [start.disabled, stage.textContent] = [false, ""];
});
enableRemoval();
