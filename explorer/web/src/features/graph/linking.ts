import { effect, signal, untracked } from "@preact/signals";
import type { Viewport } from "./Viewport";

/** Makes each of two viewports follow the other, whichever was touched last. Returns a function that stops it. */
export function link(first: Viewport, second: Viewport): () => void {
  const touched = signal(first);
  for (const each of [first, second]) each.onTouch = () => (touched.value = each);
  let hasRoom = false;
  return effect(() => {
    const [leader, follower] = touched.value === first ? [first, second] : [second, first];
    const [camera, led, following] = [leader.camera.value, leader.layout.value, follower.layout.value];
    const [mine, theirs] = [leader.held.value, follower.held.value];
    if (!led || !following) return;
    if (!hasRoom)
      untracked(() => leader.makeRoom(Math.max(led.stack.value.width, following.stack.value.width)));
    hasRoom = true;
    const [from, to] = [
      mine === null ? null : led.find(mine),
      theirs === null ? null : following.find(theirs),
    ];
    const [size, top] = [follower.size.value, camera.invertY(0)];
    const span = (height: number) => Math.max(height - size.height / 3 / camera.k, 1);
    // With a selection its two nodes stay level. Otherwise both graphs are as far along.
    const wanted =
      from && to
        ? top + to.y - from.y
        : top < 0
          ? top
          : (top * span(following.stack.value.height)) / span(led.stack.value.height);
    const x = camera.x + (size.width - leader.size.value.width) / 2;
    untracked(() => follower.look(camera.k, x, -wanted * camera.k));
  });
}
