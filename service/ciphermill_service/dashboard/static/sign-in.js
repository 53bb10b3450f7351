/** Asks for an API key. */

import { apiKey } from "./api.js";
import { field, form, h, heading, note, prose } from "./dom.js";

/** @param {boolean} refused Whether a key was just tried. @param {() => void} proceed */
export function signIn(refused, proceed) {
  const input = h("input", {
    id: "api-key",
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key is one word of ASCII letters, digits and signs.",
  });
  const submit = () => {
    apiKey.set(input.value.trim());
    proceed();
  };
  return [
    h(
      "section",
      { className: "card narrow" },
      heading("Sign in"),
      h("p", {}, "This service needs an API key. It is kept in this tab only."),
      refused && h("p", { className: "problem", role: "alert" }, "That key is unknown or revoked."),
      form(submit, field("API key", input), h("button", { className: "primary" }, "Sign in")),
      note(prose("To make one, run `ciphermill keys create` beside the service.")),
    ),
  ];
}
