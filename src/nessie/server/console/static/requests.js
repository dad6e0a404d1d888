// Requests to the server. Every failure is a Refusal, with a sentence for the person.

export class Refusal extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

const UNREACHABLE = {
  code: "unreachable",
  message: "The server did not answer. Check that it is running, then reload to see whether this took effect.",
};
const SIGNED_OUT = { code: "unauthenticated", message: "You are signed out. Reload the page to sign in." };

export async function request(method, address, body) {
  const headers = {
    "content-type": "application/json",
    "x-csrf-token": document.querySelector("meta[name=csrf-token]").content,
  };
  const response = await fetch(address, { method, headers, body: JSON.stringify(body) }).catch(() => null);
  if (response?.ok) return response;
  const answer = await response?.json().catch(() => null);
  throw new Refusal(response?.status === 401 ? SIGNED_OUT : (answer?.error ?? UNREACHABLE));
}

/** Only for markup that the server's templates made. */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}
