// The browser's own storage. A frame or a privacy setting may forbid it, and the task must run all the same.

import { page } from "./page.js";

function attempt(action, otherwise) {
  try {
    return action(page.sharedComputer ? sessionStorage : localStorage);
  } catch {
    return otherwise;
  }
}

export const recall = (key) => attempt((store) => JSON.parse(store.getItem(key)), null);
export const remember = (key, value) => attempt((store) => store.setItem(key, JSON.stringify(value)));
export const forget = (key) => attempt((store) => store.removeItem(key));
export const keysFrom = (prefix) => attempt((store) => Object.keys(store).filter((key) => key.startsWith(prefix)), []);
