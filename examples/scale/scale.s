# y = scale * x. Worker k takes elements k, k + 6, k + 12 and so on.
scale:  ld32     $m0, $mvertex_base, 0       # The address of x,
        ld32     $m1, $mvertex_base, 1       # its length,
        ld32     $m2, $mvertex_base, 2       # the address of y
        ld32     $a1, $mvertex_base, 3       # and the scale.
        get      $m3, $WSR
        and      $m3, $m3, 7                 # The worker's number.
        bri      2f
1:      ld32     $a0, $m0, $m3
        f32mul   $a0, $a0, $a1
        st32     $a0, $m2, $m3
        add      $m3, $m3, 6
2:      cmpult   $m4, $m3, $m1
        brnz     $m4, 1b
        exitz    $mzero
