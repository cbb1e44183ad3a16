import { renderInPanel } from "./hosts/panel";

export { traitHost } from "./hosts/traits";
export { mount } from "./mount";

export default { RelaxViewer: { render: renderInPanel } };
