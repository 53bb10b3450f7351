/** Asks for an API key. */

import { apiKey } from "./api.js";
import { form, heading, note, prose } from "./dom.js";
import { h } from "./patch.js";

/** @param {() => void} proceed */
export function signIn(proceed) {
  const input = h("input", {
    id: "api-key",
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key is one word of ASCII letters, digits and signs.",
  });
  const submit = (/** @type {string} */ key) => {
    apiKey.set(key);
    document.forms[0]?.reset();
    proceed();
  };
  return [
    h(
      "section",
      { className: "card narrow" },
      heading("Sign in"),
      h("p", {}, "This service needs an API key. It is kept in this tab only."),
      apiKey.refused &&
        h("p", { className: "problem", role: "alert" }, "That key is unknown or revoked."),
      form("API key", input, h("button", { className: "primary" }, "Sign in"), submit),
      note(prose("To make one, run `ciphermill keys create` beside the service.")),
    ),
  ];
}
