import { instance } from "@viz-js/viz";

const viz = instance();

self.onmessage = async (event: MessageEvent<string>) => {
  // The page waits for one answer before it sends the next piece.
  try {
    const { output, errors } = (await viz).render(event.data, { format: "json0", yInvert: true });
    self.postMessage({ output, error: errors.map((each) => each.message).join("; ") });
  } catch (error) {
    self.postMessage({ error: `${error}` });
  }
};
