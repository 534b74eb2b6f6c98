/** Makes and revokes a study's read-only links. */
import { confirmed } from "./actions.js";
import { post, request } from "./api.js";
import { one, reason, say, toast } from "./dom.js";
import { refresh } from "./live.js";

const form = one("#new-link", HTMLFormElement);
const made = one("#made-link", HTMLElement);

form.onsubmit = async (event) => {
  event.preventDefault();
  const error = one(".error", HTMLElement, form);
  try {
    const link = await (await post(form.action, Object.fromEntries(new FormData(form)))).json();
    one("#link-url", HTMLElement).textContent = link.url;
    [made.hidden, made.dataset.link, error.textContent] = [false, `${form.action}/${link.id}`, ""];
    form.reset();
    one("button", HTMLElement, made).focus();
    await refresh();
  } catch (refusal) {
    say(error, reason(refusal));
  }
};

/** @param {string} url */
async function revoke(url) {
  if (!(await confirmed("Revoke this link? It stops working for good, also in pages that are open."))) return;
  await request(url, { method: "DELETE" });
  made.hidden ||= Boolean(made.dataset.link?.endsWith(url));
  await refresh();
}

one("#links", HTMLElement).onclick = ({ target }) => {
  if (target instanceof HTMLElement && target.dataset.revoke) revoke(target.dataset.revoke).catch(toast);
};
