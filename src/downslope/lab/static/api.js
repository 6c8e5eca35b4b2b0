// Questions to Python. Each is answered by lines of JSON: progress, then the answer or a refusal.

const UNREACHABLE = "The lab has stopped. Start it again, and open the address that it prints.";

// The token moves from the address to this origin's own storage, so an address can be shared.
const invitation = new URLSearchParams(location.search).get("token");
if (invitation) {
  localStorage.setItem("token", invitation);
  history.replaceState(null, "", location.pathname + location.hash);
}

async function* lines(response) {
  const [reader, decoder] = [response.body.getReader(), new TextDecoder()];
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done;) {
    const whole = (rest + decoder.decode(chunk.value, { stream: true })).split("\n");
    rest = whole.pop();
    yield* whole.map((line) => JSON.parse(line));
  }
}

/** Resolves to {answer} or {refusal}. */
export async function ask(route, body = {}, { signal, onProgress } = {}) {
  try {
    const response = await fetch(`/api/${route}`, {
      method: "POST",
      headers: { "X-Downslope-Token": localStorage.getItem("token") },
      body: body instanceof Blob ? body : JSON.stringify(body),
      signal,
    });
    if (!response.ok) return { refusal: await response.text() };
    for await (const line of lines(response)) {
      if (line.progress) onProgress?.(line.progress);
      else return line;
    }
  } catch {
    // The connection broke or was cancelled, and nobody shows a cancelled one's refusal.
  }
  return { refusal: UNREACHABLE };
}

/** The lanes that have a question out. It fires "change" when one reports or lands. */
export const traffic = Object.assign(new EventTarget(), { lanes: new Set() });

/**
 * One question at a time, and only the newest waits its turn, so answers never arrive out of order.
 * A quick answer that has been overtaken is still shown, as one frame of a drag; slow work that has
 * been overtaken is cancelled.
 */
export class Lane {
  #flight = null;
  #waiting = null;
  progress = null;

  constructor(route, show, refuse) {
    Object.assign(this, { route, show, refuse });
  }

  get isIdle() {
    return !this.#flight;
  }

  ask(body, route = this.route) {
    this.#waiting = { body, route };
    if (!this.#flight) this.#takeOff();
  }

  /** Forget every question, so that no answer to one is shown. */
  drop() {
    this.#waiting = null;
    this.#flight?.abort();
    this.#land();
  }

  cancel() {
    this.drop();
    this.refuse("Cancelled. Change a setting to run again.");
  }

  async #takeOff() {
    const { body, route } = this.#waiting;
    const flight = (this.#flight = new AbortController());
    this.#waiting = null;
    traffic.lanes.add(this);
    const onProgress = (progress) => (this.#waiting ? flight.abort() : this.#report(progress));
    const { answer, refusal } = await ask(route, body, { signal: flight.signal, onProgress });
    if (this.#flight !== flight) return;
    if (this.#waiting) this.#takeOff();
    else this.#land();
    if (flight.signal.aborted) return;
    if (!refusal) this.show(answer, body);
    else if (this.isIdle) this.refuse(refusal);
  }

  #land() {
    this.#flight = null;
    traffic.lanes.delete(this);
    this.#report(null);
  }

  #report(progress) {
    this.progress = progress;
    traffic.dispatchEvent(new Event("change"));
  }
}
