#for i in range(4)
      let own${i} = left[team + ${8 * i}u][quad];
#for e in range(4)
      sums[${i}] = fma(vec4(own${i}[${e}]), others[${e}], sums[${i}]);
#end
#end
