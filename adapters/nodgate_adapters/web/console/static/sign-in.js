// Signing in. A link waits for a press, so that not even a preview that runs scripts uses it up.

import { get, hasSession, signIn } from "./api.js";
import { button, code, el, field, fill, form } from "./dom.js";

const REFUSALS = {
  token_unknown: "The service does not know that token. A new one counts once the configuration is reloaded.",
  scope_missing: "That token is an agent's. Use one that may approve or read cards.",
};

export function signInView(linkCode, notice, done) {
  const [ways, message] = [el("div.ways"), el("p.message", { role: "alert" }, notice)];
  const submit = ({ token }) => signIn(linkCode ? { code: linkCode } : { token: token.trim() }).then(done, (error) => {
    fill(message, REFUSALS[error.code] ?? error.message);
    if (!(linkCode && ["link_unknown", "invalid_request"].includes(error.code))) return;
    linkCode = null;
    fill(message, "This link has been used, has expired, or was not copied whole.");
    fill(ways, hasSession() && button("Go on as you are signed in", done), otherWays());
  });
  fill(ways, linkCode ? el("p", {}, "This link works once. It signs in this browser.") : otherWays());
  return el("main.sign-in", {}, form("form.panel", submit,
    el("img", { src: "icon.svg", alt: "" }), el("h1", {}, "Sign in to nodgate"),
    message, ways, el("button.primary", {}, "Sign in")));
}

function otherWays() {
  const byLink = el("p");
  const ask = () => get("welcome").then(({ has_bot, has_terminal, prefix }) => fill(byLink, (has_bot || has_terminal) && [
    "For a link, ", has_bot ? "an owner sends " : "type ", code(`${prefix}console`),
    has_bot ? " to the bot in their private chat." : [" where ", code("nodgate run"), " is running."],
  ]), () => {
    fill(byLink, "The service cannot be reached just now.");
    setTimeout(() => byLink.isConnected && ask(), 2000);
  });
  ask();
  return [
    byLink, field("API token", el("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
    el("p", {}, "To make a token, run ", code("nodgate token new NAME --scope ops:approve"),
      ", add the line that it prints to the configuration, and run ", code("nodgate reload"), "."),
  ];
}
