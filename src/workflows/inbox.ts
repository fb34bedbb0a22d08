import { defineSignal, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { parseSignal, SIGNALS, type Message } from '../api/signals.js';

/** Collects signals in order. Its handlers only parse and queue, so no input can block or fail the workflow. */
export class Inbox {
  #messages: Message[] = [];

  constructor(private readonly request: { announced?: boolean }) {
    for (const [name, description] of Object.entries(SIGNALS)) {
      setHandler(defineSignal<unknown[]>(name), (...args) => this.#add(name, args), { description });
    }
  }

  hasMail(): boolean {
    this.#collectUnknown();
    return this.#messages.length > 0;
  }

  take(): Message[] {
    this.#collectUnknown();
    return this.#messages.splice(0);
  }

  #add(name: string, args: unknown[]): void {
    const message = parseSignal(name, args);
    if (message.type === 'request') this.request.announced = true;
    this.#messages.push(message.type === 'request' ? { type: 'wake' } : message);
  }

  /**
   * While a default handler is installed, a signal whose name starts with `__temporal_` fails the workflow task for
   * ever. Without one the SDK buffers unknown signals, and hands them over, or throws, inside the call that installs
   * it. So it is installed only for that moment, where the error can be caught.
   */
  #collectUnknown(): void {
    for (let done = false; !done;) {
      try {
        setDefaultSignalHandler((name, ...args) => this.#add(name, args));
        done = true;
      } catch (error) {
        if (!(error instanceof TypeError)) throw error;
        this.#add('__temporal_*', []);
      } finally {
        setDefaultSignalHandler(undefined);
      }
    }
  }
}
