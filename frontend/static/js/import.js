/** The Import page: choose files, send them, and open the study. */
import { refusal as refusalOf } from "./api.js";
import { all, one, reason, say } from "./dom.js";

/** @typedef {{path: string, file: File}} Chosen */

const form = one("#import", HTMLFormElement);
const drop = one("#drop", HTMLElement);
const start = one("#start", HTMLButtonElement);
const stage = one("#stage", HTMLElement);
const bar = one("#sent", HTMLProgressElement);
const refusal = one("#refusal", HTMLElement);
const duplicate = one("#duplicate", HTMLElement);
const maxBytes = Number(form.dataset.maxBytes);
const suffixes = (form.dataset.suffixes ?? "").split(" ");

/** @type {Chosen[]} */
let chosen = [];

/** @param {Chosen[]} files */
function choose(files) {
  if (!files.length || !bar.hidden) return;
  // Files that the server would skip go without content, so that it can still list them.
  const isArchive = files.some(({ file }) => file.name === "mifi-study.json");
  const needed = (/** @type {string} */ path) =>
    files.length === 1 || isArchive || suffixes.some((end) => path.toLowerCase().endsWith(end));
  chosen = files.map(({ path, file }) => ({ path, file: needed(path) ? file : new File([], path) }));
  const bytes = chosen.reduce((sum, { file }) => sum + file.size, 0);
  const tops = [...new Set(files.map(({ path }) => path.split("/")[0]))];
  const count = `${files.length.toLocaleString("en")} files`;
  const what = files.length === 1 ? files[0]?.path : tops.length === 1 ? `${tops[0]}: ${count}` : count;
  one("#chosen", HTMLElement).textContent = `${what}, ${sizeOf(bytes)}`;
  start.disabled = bytes > maxBytes;
  refuse(start.disabled ? `That is over the limit of ${sizeOf(maxBytes)}.` : "");
}

/** @param {number} bytes */
function sizeOf(bytes) {
  const power = bytes < 2 ** 20 ? 1 : bytes < 2 ** 30 ? 2 : 3;
  return `${Math.ceil((10 * bytes) / 1024 ** power) / 10} ${"KMG"[power - 1]}iB`;
}

/** @param {string} message */
function refuse(message) {
  say(refusal, message);
  refusal.hidden = !message;
  duplicate.hidden = true;
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Chosen[]>}
 */
async function filesUnder(entry) {
  if (entry.isFile) {
    const file = await new Promise((found, failed) => /** @type {FileSystemFileEntry} */ (entry).file(found, failed));
    return [{ path: entry.fullPath.slice(1), file }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  const files = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((found, failed) => reader.readEntries(found, failed));
    if (!some.length) return files.flat();
    files.push(...(await Promise.all(some.map(filesUnder))));
  }
}

/**
 * Not by `fetch`, which does not tell how much it has sent.
 * @param {FormData} body
 * @returns {Promise<{id: number, name: string, duplicate: boolean}>}
 */
function send(body) {
  const request = new XMLHttpRequest();
  request.responseType = "json";
  request.upload.onprogress = (event) => (bar.value = event.loaded / (event.total || 1));
  request.upload.onload = () => {
    bar.removeAttribute("value");
    stage.textContent = "Reading and storing. This goes on if you leave the page.";
  };
  return new Promise((resolve, reject) => {
    request.onerror = () =>
      reject(new Error("The server cannot be reached, or a file has changed. Choose it again."));
    request.onload = () =>
      request.status < 300
        ? resolve(request.response)
        : reject(refusalOf(request.status, request.response));
    request.open("POST", "/api/imports");
    request.send(body);
  });
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const body = new FormData(form);
  for (const { path, file } of chosen) body.append("file", file, path);
  refuse("");
  [start.disabled, bar.hidden, bar.value, stage.textContent] = [true, false, 0, "Uploading"];
  try {
    const imported = await send(body);
    const link = one("a", HTMLAnchorElement, duplicate);
    [link.href, link.textContent] = [`/studies/${imported.id}`, imported.name];
    if (imported.duplicate) duplicate.hidden = false;
    else location.assign(link.href);
  } catch (error) {
    refuse(`${reason(error)}\nNothing was imported.`);
  }
  [start.disabled, bar.hidden, stage.textContent] = [false, true, ""];
});

for (const button of all("[data-chooses]", HTMLButtonElement)) {
  const input = one(button.dataset.chooses ?? "", HTMLInputElement);
  button.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    choose([...(input.files ?? [])].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    input.value = ""; // or choosing a mended file again would be no change
  });
}

drop.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
drop.addEventListener("dragleave", () => drop.classList.remove("over"));
drop.addEventListener("drop", (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  const entries = [...(event.dataTransfer?.items ?? [])].flatMap((item) => item.webkitGetAsEntry() ?? []);
  Promise.all(entries.map(filesUnder)).then(
    (found) => choose(found.flat()),
    (error) => refuse(reason(error)),
  );
});
