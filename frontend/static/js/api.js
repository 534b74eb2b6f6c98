/** @typedef {{field: string, message: string}} Problem */

export class RequestError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 when the server did not answer
   * @param {Problem[]} problems
   */
  constructor(message, status, problems = []) {
    super(message);
    this.status = status;
    this.problems = problems;
  }

  /** The server or its database is away, and the same request may succeed later. */
  get passing() {
    return this.status === 0 || this.status > 500;
  }
}

/**
 * Like `fetch`, but anything other than success throws an error fit to show.
 * @param {string | URL} url
 * @param {RequestInit} [options]
 */
export async function request(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new RequestError("The server cannot be reached.", 0);
  });
  if (response.ok) return response;
  const { detail = `The server answered ${response.status}.`, problems } = await response
    .json()
    .catch(() => ({}));
  throw new RequestError(detail, response.status, problems);
}

/** @param {string | URL} url */
export async function get(url) {
  return (await request(url)).json();
}

/**
 * @param {string} url
 * @param {unknown} body
 */
export function post(url, body) {
  const headers = { "Content-Type": "application/json" };
  return request(url, { method: "POST", headers, body: JSON.stringify(body) });
}
