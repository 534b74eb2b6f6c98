/**
 * Work that a page asks of a short worker, and what the pages that do so share.
 */
import { confirmed } from "./actions.js";
import { RequestError, get, post } from "./api.js";
import { toast } from "./dom.js";
import { deleteAndLeave } from "./live.js";

const POLL_MS = 400;

/**
 * Ask for a job, unless it was done before, and wait for its end. Resolves to its address.
 * @param {{url: string, wanted: unknown, home: string, busy: string}} job `home` holds it by id
 * @param {(status: string) => void} report
 * @param {AbortSignal} [signal]
 */
export async function finished({ url, wanted, home, busy }, report, signal) {
  for (let address = ""; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    signal?.throwIfAborted();
    try {
      /** @type {{id: number, state: string, error: string | null, waiting_reason: string | null}} */
      const job = await (address ? get(address) : (await post(url, wanted)).json());
      address = `${home}/${job.id}`;
      if (job.state === "finished") return address;
      if (job.state === "failed" || job.state === "cancelled") {
        throw new Error(`It could not be flown. ${job.error ?? ""} Reload the page to try again.`);
      }
      report(job.waiting_reason ?? busy);
    } catch (error) {
      if (!(error instanceof RequestError && error.passing)) throw error;
      report("Waiting for the server…");
    }
  }
}

/** A `data-remove` button deletes what the page shows, and then opens the page without it. */
export function enableRemoval() {
  document.addEventListener("click", async ({ target }) => {
    const { remove, question = "" } = target instanceof HTMLButtonElement ? target.dataset : {};
    if (remove && (await confirmed(question))) deleteAndLeave(remove, location.pathname).catch(toast);
  });
}
