/**
 * Keeps a page current. An event is only a wake-up: the page then asks for its own address again
 * and patches its `data-live` regions, so it is right however many events it missed.
 *
 * @import {Notice} from "./stream-worker.js"
 */
import { Idiomorph } from "../vendor/idiomorph/idiomorph.esm.js";
import { RequestError, UNREACHABLE, getText, request } from "./api.js";
import { all, inTurn, one, say } from "./dom.js";
import { catchUp, forgetStudy, noteStudy, offerNotifications } from "./endings.js";

const RETRY_MS = 3000;
/**
 * The server polls for changes now and then, so a state that comes and goes between two polls has no
 * event. A page that may have caught one asks again once the server has surely looked since.
 */
const PINGS_TO_CONFIRM = 2;
/** @type {import("idiomorph").Config} What the reader has typed, chosen or opened stays so. */
const PATCH = {
  morphStyle: "innerHTML",
  callbacks: {
    beforeNodeMorphed: (kept, fresh) => !kept.isEqualNode(fresh),
    beforeAttributeUpdated: (name) => name !== "open",
  },
};
const { dataset } = document.body;
let stale = false;
let shown = "";
let pingsLeft = 0;
/** @type {number | undefined} Naming the revision that woke us lets all open pages share a result. */
let announced;

/** Patch the page now. A `refreshed` event follows. */
export const refresh = inTurn(async () => {
  stale = document.hidden;
  if (stale || dataset.follows === undefined) return;
  try {
    const address = location.href;
    const url = new URL(address);
    const revision = announced?.toString();
    announced = undefined;
    if (revision) url.searchParams.set("revision", revision);
    const html = await getText(url);
    if (dataset.follows === undefined) return;
    // This answer would undo what the reader has chosen since.
    if (location.href !== address) return void refresh();
    if (html !== shown) [shown, pingsLeft] = [html, PINGS_TO_CONFIRM];
    const fresh = new DOMParser().parseFromString(html, "text/html");
    for (const region of all("[data-live]", HTMLElement)) {
      const counterpart = fresh.getElementById(region.id);
      if (!counterpart) return location.reload();
      Idiomorph.morph(region, [...counterpart.childNodes], PATCH);
    }
    document.title = fresh.title;
    if (!revision && announced === undefined) revise(fresh.body.dataset.revision ?? "");
    dispatchEvent(new Event("refreshed"));
  } catch (error) {
    if (!(error instanceof RequestError)) throw error;
    if (dataset.follows === undefined) return;
    // Signed out, or deleted elsewhere: the server has a page for each.
    if (error.status === 401 || error.status === 404) location.reload();
    else if (dataset.connection === "live") setTimeout(refresh, RETRY_MS);
  }
});

/**
 * Tell figures which revision to show.
 * @param {string} revision
 * @param {string[]} changed
 */
function revise(revision, changed = []) {
  dataset.revision = revision;
  dispatchEvent(new Event(changed.join() === "episodes" ? "episodes" : "revised"));
}

/**
 * Delete this page's subject and go elsewhere, without first reloading as "not found".
 * @param {string} url
 * @param {string} destination
 */
export async function deleteAndLeave(url, destination) {
  const { follows } = dataset;
  delete dataset.follows;
  try {
    await request(url, { method: "DELETE" });
    location.assign(destination);
  } catch (error) {
    dataset.follows = follows;
    refresh();
    throw error;
  }
}

function clearOutageErrors() {
  for (const box of all("#toast, .error", HTMLElement)) {
    if (!box.textContent?.includes(UNREACHABLE)) continue;
    box.textContent = "";
    box.hidden = box.id === "toast";
  }
}

/** @param {MessageEvent<Notice>} event */
function receive({ data: notice }) {
  if (notice.type === "live" && dataset.connection === "live") {
    pingsLeft -= 1;
    if (pingsLeft === 0) refresh();
    return;
  }
  if (notice.type === "live" || notice.type === "lost") {
    dataset.connection = notice.type;
    one("#connection", HTMLElement).textContent = notice.type === "live" ? "Live" : "Offline";
    one("#offline", HTMLElement).hidden = notice.type === "live";
    if (notice.type === "lost") say(one("#offline strong", HTMLElement), notice.reason);
    else clearOutageErrors();
    if (notice.type === "live") catchUp();
    // A stream does not say why it was refused, and this page would not ask by itself.
    if (notice.type === "lost" && dataset.follows === undefined) request("/api/workers").catch(() => {});
    refresh();
    return;
  }
  if (notice.type === "study") notice.heading ? noteStudy(notice.heading) : forgetStudy(notice.id);
  const topics = notice.type === "study" ? ["studies", String(notice.id)] : ["workers"];
  if (!dataset.follows?.split(" ").some((topic) => topics.includes(topic))) return;
  if (notice.type === "study" && dataset.follows === String(notice.id)) {
    announced = document.hidden ? undefined : notice.revision;
    if (announced !== undefined) revise(String(announced), notice.changed);
  }
  refresh();
}

export function connect() {
  offerNotifications();
  new BroadcastChannel("mifi-events").onmessage = receive;
  const { port } = new SharedWorker(new URL("stream-worker.js", import.meta.url));
  port.onmessage = receive;
  port.postMessage(dataset.shared ?? "");
  document.addEventListener("visibilitychange", () => stale && refresh());
  addEventListener("pageshow", (event) => event.persisted && refresh());
}
