/** Trades the secret at the end of a read-only link for a cookie, and goes on to the study. */
import { post } from "./api.js";
import { one, reason, say } from "./dom.js";

async function open() {
  try {
    const { study_id } = await (await post("/api/shared", { secret: location.hash.slice(1) })).json();
    location.replace(`/studies/${study_id}`);
  } catch (error) {
    say(one("#link-status", HTMLElement), reason(error));
  }
}

addEventListener("hashchange", open);
open();
