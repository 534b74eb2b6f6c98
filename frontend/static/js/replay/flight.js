/**
 * A recorded episode. x is east and y north, in NM; aircraft 0 is the ownship.
 *
 * @typedef {{x_nm: number[], y_nm: number[], track_deg: number[], speed_mps: number[],
 *   observed: number[], intruders: number[], nearest_nm: number, drift_deg: number,
 *   action: [number, number] | null, reward: number}} Frame
 * @typedef {{step_seconds: number, separation_nm: number, sector_nm: [number, number][],
 *   goal_nm: [number, number], reward: number, intrusion_steps: number, frames: Frame[]}} Flight
 */
import { RequestError, get, post } from "../api.js";

const POLL_MS = 400;

/**
 * Have a worker fly an episode, unless one has before, and fetch the recording.
 * @param {string} url
 * @param {object} wanted
 * @param {(status: string) => void} report
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
export async function fetchFlight(url, wanted, report, signal) {
  for (let id; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    signal.throwIfAborted();
    try {
      /** @type {{id: number, state: string, error: string | null, waiting_reason: string | null}} */
      const replay = await (id ? get(`/api/replays/${id}`) : (await post(url, wanted)).json());
      id = replay.id;
      if (replay.state === "finished") return await get(`/api/replays/${id}/flight`);
      if (replay.state === "failed" || replay.state === "cancelled") {
        throw new Error(`The replay could not be flown. ${replay.error ?? ""}`);
      }
      report(replay.waiting_reason ?? "Flying this scenario…");
    } catch (error) {
      if (!(error instanceof RequestError && error.passing)) throw error;
      report("Waiting for the server…");
    }
  }
}

/**
 * With a true minus sign, and never as negative zero.
 * @param {number} value
 * @param {number} decimals
 */
export function figure(value, decimals) {
  return (Number(value.toFixed(decimals)) + 0).toFixed(decimals).replace("-", "−");
}
