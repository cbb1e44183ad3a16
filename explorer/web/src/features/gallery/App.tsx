import { useMemo } from "preact/hooks";
import type { Connection } from "../../hosts/host";
import { Banner } from "../../shell/Banners";
import { Viewer } from "../../shell/Viewer";
import { Gallery } from "./Gallery";
import { Navigator } from "./Navigator";

export function App({ connection }: { connection: Connection }) {
  const navigator = useMemo(() => new Navigator(connection), [connection]);
  const opened = navigator.inGallery.value ? null : navigator.opened.value;
  const [home, trouble] = [navigator.home.value, navigator.lost.value ?? navigator.refusal.value?.message];
  const back = (
    <button
      type="button"
      class="brand"
      title="Back to the gallery and your text"
      onClick={() => navigator.leave()}
    >
      ‹ Open
    </button>
  );
  // The gallery stays mounted behind the viewer, so the user's text is never lost.
  return (
    <>
      {opened && <Viewer key={opened.entry.key} store={opened.store} leading={back} />}
      <div class="home" hidden={!!opened}>
        {home ? (
          <Gallery home={home} navigator={navigator} />
        ) : (
          trouble && <Banner tone="bad">{trouble}</Banner>
        )}
      </div>
    </>
  );
}
