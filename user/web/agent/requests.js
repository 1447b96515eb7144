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
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const given = new URLSearchParams(location.search).get("token");
if (given) setToken(given);
