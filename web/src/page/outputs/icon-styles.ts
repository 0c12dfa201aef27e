// matplotlib's animation player takes its icons from a font on the web, which no output can load.
import {
  ChevronsLeft,
  ChevronsRight,
  createElement,
  Minus,
  Pause,
  Play,
  Plus,
  StepBack,
  StepForward,
} from "lucide";

const ICONS = {
  minus: Minus,
  "fast-backward": ChevronsLeft,
  "step-backward": StepBack,
  play: Play,
  pause: Pause,
  "step-forward": StepForward,
  "fast-forward": ChevronsRight,
  plus: Plus,
};

const rules = Object.entries(ICONS).map(([name, shape]) => {
  const picture = encodeURIComponent(createElement(shape).outerHTML);
  return `.fa-${name} { display: inline-block; width: 14px; height: 14px; vertical-align: -2px;
    background: currentColor; mask: url("data:image/svg+xml,${picture}") center / contain }`;
});

export const ICON_STYLES = `${rules.join("")} .fa-flip-horizontal { scale: -1 1 }`;
