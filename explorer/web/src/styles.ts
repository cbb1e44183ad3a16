import gallery from "./features/gallery/gallery.css";
import graph from "./features/graph/graph.css";
import kernels from "./features/kernels/kernels.css";
import picture from "./features/kernels/picture.css";
import workbench from "./features/kernels/workbench.css";
import overview from "./features/overview/overview.css";
import run from "./features/run/run.css";
import pipeline from "./shell/pipeline/pipeline.css";
import shell from "./shell/shell.css";
import side from "./shell/side/side.css";
import base from "./ui/base.css";
import code from "./ui/code.css";
import forms from "./ui/forms.css";
import theme from "./ui/theme.css";

const FRAME = [theme, base, forms, code, shell, pipeline, side];
export const STYLES = [...FRAME, overview, graph, kernels, picture, workbench, run, gallery].join("");
