import { post } from "./api.js";
import { one, reason, say } from "./dom.js";

one("#sign-in", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  const input = one("#token", HTMLInputElement);
  try {
    await post("/api/login", { token: input.value.trim() });
    if (location.pathname === "/api/login") location.replace("/"); // from a link that was wrong
    else location.reload();
  } catch (error) {
    input.ariaInvalid = "true";
    say(one("#token-error", HTMLElement), reason(error));
  }
});
