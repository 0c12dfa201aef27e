// The stock sliders snap any value to their steps and send that back, as if the user had chosen it.
import {
  FloatLogSliderView,
  FloatRangeSliderView,
  FloatSliderView,
  IntRangeSliderView,
  IntSliderView,
} from "@jupyter-widgets/controls";

const STOCK = {
  IntSliderView,
  IntRangeSliderView,
  FloatSliderView,
  FloatRangeSliderView,
  FloatLogSliderView,
};

function exact(Stock: typeof IntSliderView) {
  return class extends Stock {
    /** It is declared only, as a field would be set after the constructor has used it. */
    declare private isFollowing: boolean;

    override createSlider(): void {
      this.follow(() => super.createSlider());
    }

    override updateSliderOptions(event: unknown): void {
      this.follow(() => super.updateSliderOptions(event));
    }

    override updateSliderValue(model: unknown, value: unknown, options: unknown): void {
      this.follow(() => super.updateSliderValue(model, value, options));
    }

    override handleSliderUpdateEvent(values: unknown, handle: unknown): void {
      if (!this.isFollowing) super.handleSliderUpdateEvent(values, handle);
    }

    private follow(moveHandle: () => void): void {
      this.isFollowing = true;
      moveHandle();
      this.isFollowing = false;
    }
  };
}

export const sliderViews = Object.fromEntries(
  Object.entries(STOCK).map(([name, View]) => [name, exact(View as typeof IntSliderView)]),
);
