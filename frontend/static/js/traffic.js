/** Uploading a scenario file, and choosing among the uploaded ones. */
import { request } from "./api.js";
import { all, one, reason, say } from "./dom.js";
import { enableRemoval } from "./jobs.js";

const upload = one("#upload", HTMLInputElement);

/** @param {string} file */
function open(file) {
  const run = new URLSearchParams(location.search).get("run");
  location.assign(`?${new URLSearchParams(run ? { file, run } : { file })}`);
}

upload.onchange = async () => {
  const [file] = upload.files ?? [];
  if (!file) return;
  try {
    // A browser whose upload is cut short reports a lost connection in place of the server's reason.
    const limit = Number(upload.dataset.maxBytes);
    if (file.size > limit) throw new Error(`it is over the limit of ${limit.toLocaleString("en")} bytes`);
    const url = `/api/traffic?${new URLSearchParams({ name: file.name.slice(0, 200) })}`;
    const { id } = await (await request(url, { method: "POST", body: file })).json();
    open(id);
  } catch (refusal) {
    say(one("#upload-error", HTMLElement), reason(refusal), `${file.name}: `);
    upload.value = "";
  }
};
for (const list of all("#traffic-file", HTMLSelectElement)) list.onchange = () => open(list.value);
enableRemoval();
