declare module "katex/contrib/auto-render" {
  export default function typeset(element: HTMLElement, options: object): void;
}
