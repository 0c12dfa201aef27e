// Turns this thread's products into weights, four in each of `weights0`, `weights1` and so on.
#for quads in [range(columns // sharers // 4)]
    let leftmost = first + part * EACH;
    let on_board = line * PITCH + part * (EACH / 4u);
#for n in quads
#for name, _, _ in notes
    let ${name}${n} = vec4(${", ".join("column_%s[part][%d]" % (name, 4 * n + e) for e in range(4))});
#end
    let columns${n} = leftmost + vec4(${", ".join("%du" % (4 * n + e) for e in range(4))});
    var scores${n} = bitcast<vec4<f32>>(boards[subgroup][on_board + ${n}u]) * scale${" * first_units%d" % n if scaled else ""};
#if has_mask
    scores${n} += mask_of(row, leftmost + ${4 * n}u);
#end
#end
// A query sees the keys before its own place plus `reach`, which a causal mask makes 1.
#if rows_are_keys
    if (first + COLUMNS > p.columns || top + ROWS > first + p.reach) {
#else
    if (first + COLUMNS > min(p.columns, top + p.reach)) {
#end
      let hidden = vec4(f32_from_bits(0xff800000u));
#for n in quads
#if rows_are_keys
      scores${n} = select(hidden, scores${n}, (columns${n} < vec4(p.columns)) & (vec4(row) < columns${n} + p.reach));
#else
      scores${n} = select(hidden, scores${n}, columns${n} < vec4(min(p.columns, row + p.reach)));
#end
#end
    }
#if mode == "result"
// A NaN that `max` skips here still reaches the total.
    var best = scores0;
#for n in quads[1:]
    best = max(best, scores${n});
#end
    let best_here = row_largest(largest(best));
    let higher = max(peak, best_here);
    let fade = exp(peak - higher);
    peak = higher;
    totals *= fade;
    unit *= fade;
#end
#for n in quads
#if rows_are_keys
    var weights${n} = exp(scores${n} - peaks${n}) * shares${n};
#else
    var weights${n} = exp(scores${n} - peak);
#end
#if mode == "result"
    totals += weights${n};
#end
    {
#if not has_dropout
      var factors = vec4(1.0);
#elif rows_are_keys
      var factors = kept(first_dice${n}, second_dice${n}, vec4(row));
#else
      var factors = kept(vec4(dice.x), vec4(dice.y), columns${n});
#end
#if scaled
      factors *= second_units${n};
#end
#if dots == 2
      factors *= bitcast<vec4<f32>>(boards[subgroup][on_board + ${columns // 4 + n}u]) * units.y;
      factors = (factors - ${"means%d" % n if rows_are_keys else "mean"})${" * first_units%d" % n if scaled else ""};
#end
      weights${n} *= factors;
    }
#end
#end
