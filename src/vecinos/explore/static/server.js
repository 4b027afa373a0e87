// Asking the server, which remembers nothing between questions.

import { html } from "./dom.js";
import { say } from "./language.js";

/** A refusal or a warning: the key of a message, its values, and any words of the library's. */
export class Problem extends Error {
  constructor({ problem, detail = "", ...values }) {
    super(detail);
    Object.assign(this, { key: `problem.${problem}`, values });
  }

  get words() {
    const detail = this.message && html("span", { lang: "en" }, ` ${this.message}`);
    return [say(this.key, this.values), detail];
  }
}

export async function request(path, body, contentType = "application/json") {
  const post = { method: "POST", headers: { "Content-Type": contentType }, body };
  const response = await fetch(`api/${path}`, body === undefined ? {} : post).catch(() => {
    throw new Problem({ problem: "no_server" });
  });
  if (response.ok) return response;
  throw new Problem(await response.json().catch(() => ({ problem: "bug" })));
}

/**
 * Keeps the answer to a question that changes. One request is under way at a time, and only the
 * latest question follows it, so a drag builds up no queue.
 */
export class Channel {
  answer = null; // with the `question` that it answers
  problem = null;
  isBusy = false;
  #wanted = null;

  constructor(path, onAnswer) {
    Object.assign(this, { path, onAnswer });
  }

  ask(question) {
    const body = JSON.stringify(question);
    if (body === this.#wanted?.body) return;
    this.#wanted = { question, body };
    if (!this.isBusy) this.#send();
  }

  /** Drop the answer, so that the same question is sent again. */
  forget() {
    this.answer = this.#wanted = null;
  }

  async #send() {
    const sent = this.#wanted;
    this.isBusy = true;
    try {
      const response = await request(this.path, sent.body);
      this.answer = { ...(await response.json()), question: sent.question };
      this.problem = null;
    } catch (error) {
      this.answer = null;
      this.problem = error instanceof Problem ? error : new Problem({ problem: "no_server" });
    }
    this.isBusy = false;
    if (this.#wanted && this.#wanted !== sent) this.#send();
    this.onAnswer();
  }
}

/** A channel whose answers have regions. They come coarse at first, and sharp after a pause. */
export class RegionsChannel extends Channel {
  constructor(path, onAnswer) {
    super(path, onAnswer);
    this.sharp = new Channel(path, onAnswer);
  }

  sharpen() {
    if (this.answer && !this.isBusy) this.sharp.ask(this.#sharpQuestion);
  }

  /** The sharpest answer to the last question. */
  get sharpest() {
    const { answer } = this.sharp;
    const isCurrent = JSON.stringify(answer?.question) === JSON.stringify(this.#sharpQuestion);
    return isCurrent ? answer : this.answer;
  }

  get #sharpQuestion() {
    return { ...this.answer?.question, is_sharp: true };
  }
}
