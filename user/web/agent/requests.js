// Requests to the agent, with its token. The token comes in the address once, and stays in localStorage, which belongs
// to one host and port. A cookie would also go to every other port of the host, where any user can listen.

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
  // A header takes only ASCII, and so does a token.
  const token = (localStorage.getItem(KEY) ?? "").replace(/[^!-~]/g, "");
  const response = await fetch(address, { signal, headers: { Authorization: `Bearer ${token}` } });
  if (response.status === 401) throw new TokenError();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

const given = new URLSearchParams(location.search).get("token");
if (given) setToken(given);
