// Requests to the terminal, and its latest state.

import { sentence } from "./words.js";

const READ_TIMEOUT_MS = 5000;
const ACTION_TIMEOUT_MS = 30000;
const UPLOAD_TIMEOUT_MS = 180000;

export class NoAnswer extends Error {}

export let state = null;
let token = sessionStorage.getItem("token");
let asked = 0;
let shown = 0;
let heardAt = 0;
let waitingSince = null;
let failed = false;
const listeners = { state: [], change: [], token: [] };

export const hasToken = () => Boolean(token);
// Gets each state, and the one before it.
export const onState = (listener) => listeners.state.push(listener);
// Called when the gallery has changed, the terminal has restarted, or it answers again after a silence.
export const onChange = (listener) => listeners.change.push(listener);
export const onTokenRefused = (listener) => listeners.token.push(listener);

// The token stays in this tab.
export function useToken(value) {
  token = value;
  state = null;
  if (token) sessionStorage.setItem("token", token);
  else sessionStorage.removeItem("token");
}

// Measured from a request and not from the last answer, since a hidden tab's timers may sleep for a minute.
export function silenceMs() {
  if (failed) return Infinity;
  return waitingSince === null ? 0 : performance.now() - Math.max(waitingSince, heardAt);
}

export async function request(path, body) {
  const sent = token;
  const isUpload = body instanceof FormData;
  const timeout = isUpload ? UPLOAD_TIMEOUT_MS : body ? ACTION_TIMEOUT_MS : READ_TIMEOUT_MS;
  let response, content;
  try {
    response = await fetch(`api/${path}`, {
      headers: { Authorization: `Bearer ${sent}` },
      signal: AbortSignal.timeout(timeout),
      ...(body && { method: "POST", body: isUpload ? body : JSON.stringify(body) }),
    });
    content = await (response.headers.get("Content-Type")?.startsWith("text/csv") ? response.blob() : response.json());
  } catch {
    throw new NoAnswer("The terminal does not answer.");
  }
  heardAt = performance.now();
  if (response.status === 401) {
    if (sent === token) listeners.token.forEach((listener) => listener());
    throw new Error("You were signed out, so nothing was changed.");
  }
  if (!response.ok) {
    throw Object.assign(new Error(sentence(content.error)), { status: response.status, conflict: content.conflict });
  }
  return content;
}

// For a request that changes something and is safe to repeat.
export function change(path, body) {
  return request(path, body).catch((error) => {
    if (!(error instanceof NoAnswer)) throw error;
    throw new NoAnswer("The terminal did not answer, so this may or may not have been stored. It is safe to try again.");
  });
}

// Gives a function that asks, and resolves to null if it has been called again before the answer came.
export function latestOnly() {
  let calls = 0;
  return async (path, body) => {
    const call = ++calls;
    try {
      const answer = await request(path, body);
      return call === calls ? answer : null;
    } catch (error) {
      if (call === calls) throw error;
      return null;
    }
  };
}

export async function refresh() {
  const turn = ++asked;
  const sent = token;
  waitingSince ??= performance.now();
  const answer = await request("state").catch(() => null);
  if (turn < shown) return;
  const wasCutOff = failed;
  [shown, waitingSince, failed] = [turn, null, !answer && Boolean(token)];
  if (!answer || sent !== token) return;
  const before = state;
  state = answer;
  for (const listener of listeners.state) listener(state, before);
  if (wasCutOff || ["revision", "started", "healthy"].some((key) => state[key] !== before?.[key])) {
    for (const listener of listeners.change) listener();
  }
}
