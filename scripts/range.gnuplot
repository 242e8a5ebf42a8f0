# Draws docs/range.svg from a trace of BenchmarkRange:
#   gnuplot -c scripts/range.gnuplot TRACE > docs/range.svg
set terminal svg size 760,460 dynamic font "sans-serif,13" background "white"
set datafile columnheaders
set multiplot layout 2,1 margins 0.09,0.98,0.11,0.97 spacing 0.04
set grid ytics linecolor "#dddddd"
set key top center horizontal samplen 2
set xrange [0:380]
set y2range [0:1]
set style fill solid noborder
slow = "ARG1 using 1:2 axes x1y2 with fillsteps fillcolor '#eeeeee'"

set format x ""
set ylabel "MB/s"
set yrange [0:11]
plot @slow title "links of 4 MB/s", \
    ARG1 using 1:3 with steps linewidth 2 dashtype 2 linecolor "#0072b2" title "receiver's throttle", \
    ARG1 using 1:4 with lines linewidth 2 linecolor "#009e73" title "copied, mean of 12 s"

set format x "%g"
set xlabel "seconds since the start of kbal execute"
set ylabel "ms"
set yrange [0:*]
set key top right
plot @slow notitle, ARG1 using 1:5 with lines linewidth 2 linecolor "#d55e00" title "producer's latency, mean of 4 s"
unset multiplot
