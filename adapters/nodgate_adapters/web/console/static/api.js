// Talks to the service. The session is in localStorage, not a cookie: a cookie would also go to every other port
// of this host, and would come along on requests that other sites make.

const SESSION = "nodgate-session";
// A handle can only end its session. Under ENDING are those that the service has yet to hear of.
const [HANDLE, ENDING] = ["nodgate-handle", "nodgate-ending:"];
const [REPLY_MS, SIGN_OUT_MS, RETRY_MS] = [30_000, 5000, 2000];
const SIGNED_OUT = "You are signed out.";
const UNHEARD = "This browser has forgotten your session, but the service has not ended it yet. " +
  "Keep this page open, or open it again later, and it will be told.";
const NOT_ENDED = "This browser has forgotten your session, but the service could not be told to end it.";

export const hasSession = () => localStorage.getItem(SESSION) !== null;
export const isOfSession = ({ storageArea, key }) => storageArea === localStorage && [SESSION, null].includes(key);

// A request may have arrived even though its reply did not.
function unreached(method, path) {
  const changesNothing = method === "GET" || ["session", "explain"].includes(path);
  return changesNothing ? "The service cannot be reached." : "No reply came, so it is not known whether that was done.";
}

async function send(method, path, { body, query = {}, token, signal, keepalive } = {}) {
  const session = localStorage.getItem(SESSION);
  const given = Object.entries(query).filter(([, value]) => value);
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    method,
    signal,
    keepalive,
    headers: { Authorization: `Bearer ${token ?? session}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => Promise.reject(new Error(unreached(method, path))));
  if (response.ok) return response;
  const { error, message } = await response.json().catch(() => ({}));
  if (error === "session_ended" && session === localStorage.getItem(SESSION)) forget(message);
  throw Object.assign(new Error(message ?? unreached(method, path)), { code: error });
}

function forget(notice) {
  for (const key of [SESSION, HANDLE]) localStorage.removeItem(key);
  sessionStorage.clear();
  dispatchEvent(new CustomEvent("signedout", { detail: notice }));
}

export async function request(method, path, options) {
  const response = await send(method, path, { signal: AbortSignal.timeout(REPLY_MS), ...options });
  const reply = await response.json().catch(() => Promise.reject(new Error("The service's reply was cut short.")));
  if (reply.warning) dispatchEvent(new CustomEvent("warning", { detail: reply.warning }));
  return reply;
}

export const get = (path, query) => request("GET", path, { query });

export async function signIn({ code, token = "" }) {
  if (!/^[ -~]*$/.test(token)) throw new Error("That is not an API token.");
  const { session, handle } = await request("POST", "session", { body: { code }, token });
  localStorage.setItem(HANDLE, handle);
  localStorage.setItem(SESSION, session);
}

// The secret is forgotten at once, so that the next person at this browser cannot use it, online or not.
export function signOut() {
  const handle = localStorage.getItem(HANDLE);
  if (handle) localStorage.setItem(ENDING + handle, "");
  else request("DELETE", "session", { keepalive: true }).then(() => tell(SIGNED_OUT), () => tell(NOT_ENDED));
  forget("Signing out…");
  finishSigningOut();
}

const tell = (detail) => dispatchEvent(new CustomEvent("signingout", { detail }));
const ending = () => Object.keys(localStorage).filter((key) => key.startsWith(ENDING));
let finishing = new AbortController();

// Asks until the service has ended every session that this browser has signed out of.
export function finishSigningOut() {
  finishing.abort();
  if (!ending().length) return;
  const own = (finishing = new AbortController());
  let said;
  repeat(async () => {
    await Promise.allSettled(ending().map(async (key) => {
      const body = { handle: key.slice(ENDING.length) };
      await request("POST", "sign-out", { body, keepalive: true, signal: AbortSignal.timeout(SIGN_OUT_MS) });
      localStorage.removeItem(key);
    }));
    if (said !== (said = ending().length ? UNHEARD : SIGNED_OUT)) tell(said);
    if (said === SIGNED_OUT) own.abort();
  }, RETRY_MS, own.signal);
}

export async function download(path, query, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send("GET", path, { query })).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// Each run of `step` waits for the one before, so that an older reply never overwrites a newer.
export function inTurn(step) {
  let latest = Promise.resolve();
  return () => (latest = latest.then(step, step));
}

// Runs `step` now, and again after each pause, until the signal aborts.
export async function repeat(step, pauseMs, signal) {
  while (!signal.aborted) {
    await step();
    await new Promise((resume) => setTimeout(resume, pauseMs));
  }
}
