// Requests to the agent, with its token. The token arrives once in the URL, and is kept in localStorage, which belongs
// to one host and port. A cookie would also be sent to every other port of the host, where any user can listen.

const KEY = "krait-token";

export class TokenError extends Error {}

/** @param {string} token */
export const setToken = (token) => localStorage.setItem(KEY, token);

/**
 * Throws unless the answer is a success.
 * @param {string} address
 * @param {AbortSignal} [signal]
 */
export async function request(address, signal) {
  // A valid token is printable ASCII, and fetch() would throw on some other characters in a header.
  const token = (localStorage.getItem(KEY) ?? "").replace(/[^!-~]/g, "");
  const response = await fetch(address, { signal, headers: { Authorization: `Bearer ${token}` } });
  if (response.status === 401) throw new TokenError();
  if (response.ok) return response;
  // The agent's errors are plain text. Anything else is the page of a proxy in front of it.
  const isText = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(`The request failed: ${isText ? (await response.text()).trim() : `status ${response.status}`}.`);
}

/**
 * fetch() throws the first if the connection fails, and the second if the request is given up.
 * @param {unknown} error
 */
export const isUnanswered = (error) => error instanceof TypeError || error instanceof DOMException;

/** @param {unknown} error */
export function explainFailure(error) {
  if (error instanceof TokenError) return "Paste the agent's token above. The agent names its file when it starts.";
  if (isUnanswered(error)) return "The agent does not answer.";
  return error instanceof Error ? error.message : String(error);
}

const given = new URLSearchParams(location.search).get("token");
if (given) setToken(given);
