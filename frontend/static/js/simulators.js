/** The simulator page has a worker fly a comparison that is not stored yet, and then reloads. */
import { one, reason, say } from "./dom.js";
import { finished } from "./jobs.js";

const HOME = "/api/simulator-comparisons";

const form = one("#simulators-form", HTMLFormElement);

form.onformdata = ({ formData }) => {
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
};

form.onchange = () => {
  for (const group of form.querySelectorAll("fieldset")) {
    const chosen = one(`[name="${group.dataset.side}"]`, HTMLSelectElement, form).value;
    group.hidden = group.disabled = !group.dataset.names?.split(" ").includes(chosen);
  }
};

const pending = document.getElementById("pending");
if (pending) {
  const status = one("p", HTMLElement, pending);
  const wanted = JSON.parse(pending.dataset.request ?? "");
  const job = { url: HOME, home: HOME, wanted, busy: "Flying both simulators…" };
  finished(job, (message) => say(status, message)).then(
    () => location.reload(),
    (error) => (say(status, reason(error)).className = "error"),
  );
}
