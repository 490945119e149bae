# One bar for each kernel. Needs: ratio[] (to cuBLAS), peak (or NaN), peak_name, input_type, highest.
width = 720 + name_pixels
height = 142 + 26 * count
eval terminal(width, height)
eval margins(name_pixels, 130, 56, 86)
eval with_problem
eval explain_tensor_ink

set xrange [0:highest]
set yrange [count + 0.6:0.4]
set xlabel (ratio[1] == ratio[1] ? 'TFLOP/s, and times cuBLAS ' . input_type : 'TFLOP/s') offset 0, 0.8 textcolor rgb ink
unset ytics
set grid xtics linetype 1 linecolor rgb grid_ink
# A white box keeps the ceiling's line out of the figures.
set style textbox opaque noborder margins 0, 0
do for [i = 1:count] {
    set label name[i] at graph 0, first i right offset -1, 0 textcolor rgb name_ink(i)
    set label figure(speed[i]) . (ratio[i] == ratio[i] ? sprintf('  (%.2f×)', ratio[i]) : '') at speed[i], i offset 0.7, 0 textcolor rgb ink front boxed
}
if (peak <= highest) {
    set arrow from peak, graph 0 to peak, graph 1 nohead linewidth 2 linecolor rgb '#c4cad1'
    set label peak_name . ' ceiling ' . figure(peak) at peak, graph 1 center offset 0, 0.7 textcolor rgb ink
}
set style fill solid noborder
plot speed using 2:1:(0):2:($1 - 0.36):($1 + 0.36):(bar_ink($1)) \
    with boxxyerror linecolor rgb variable
