# What compiled code calls. The SDK's own routines are closed, so these take their own number of slots.

.macro routine name
        .section .text.\name, "ax"
        .weak \name
\name:
.endm

routine _stackoverflow
        trap  0

# The stores take an address in $m0 and a value in $m1. They rewrite the whole word, which is not atomic.
routine __st16f                         # The value is in $a0.
        atom  $m1, $a0
        bri   __st16

routine __st16
        and   $m2, $m0, 2
        brnz  $m2, 1f
        ldz16 $m2, $m0, $mzero, 1
        sort4x16lo $m1, $m1, $m2
        st32  $m1, $m0, $mzero, 0
        br    $lr
1:      add   $m0, $m0, -2
        ldz16 $m2, $m0, $mzero, 0
        sort4x16lo $m1, $m2, $m1
        st32  $m1, $m0, $mzero, 0
        br    $lr

routine __st8
        ldz8  $m2, $m0, $mzero, 0
        and   $m1, $m1, 0xff
        xor   $m1, $m1, $m2             # The bits that change.
        shl   $m2, $m0, 3
        shl   $m1, $m1, $m2
        andc  $m0, $m0, 3
        ld32  $m2, $m0, $mzero, 0
        xor   $m1, $m1, $m2
        st32  $m1, $m0, $mzero, 0
        br    $lr

# A word, at an address that is only a multiple of the piece that `store` writes.
.macro store_pieces store, bytes
        mov   $m4, $m0
        mov   $m5, $m1
        mov   $m6, $lr
.rept 4 / \bytes
        mov   $m0, $m4
        mov   $m1, $m5
        call  $lr, \store
        add   $m4, $m4, \bytes
        shr   $m5, $m5, 8 * \bytes
.endr
        br    $m6
.endm

routine __st32_align2
        store_pieces __st16, 2

routine __st32_align1
        store_pieces __st8, 1

# Long division of $m0 by $m1, a bit of the quotient at a time. It leaves the remainder in $m0 and the quotient
# in $m2. A divisor of zero traps.
.macro divide
        brnz  $m1, 1f
        .trap_division_by_zero
1:      clz   $m3, $m1
        clz   $m2, $m0
        sub   $m3, $m3, $m2
        zero  $m2
        brneg $m3, 4f
        shl   $m1, $m1, $m3
2:      shl   $m2, $m2, 1
        cmpult $m4, $m0, $m1
        brnz  $m4, 3f
        sub   $m0, $m0, $m1
        or    $m2, $m2, 1
3:      shr   $m1, $m1, 1
        brnzdec $m3, 2b
4:
.endm

# Negates `from` if `sign` is all ones. Unlike `abs`, it is right for the least integer.
.macro negate_if to, from, sign
        xor   \to, \from, \sign
        sub   \to, \to, \sign
.endm

# Divides the magnitudes, and leaves the signs in $m5 and $m6.
.macro divide_signed
        shrs  $m5, $m0, 31
        shrs  $m6, $m1, 31
        negate_if $m0, $m0, $m5
        negate_if $m1, $m1, $m6
        divide
.endm

routine __udivsi3
        divide
        mov   $m0, $m2
        br    $lr

routine __umodsi3
        divide
        br    $lr

routine __divsi3
        divide_signed
        xor   $m5, $m5, $m6
        negate_if $m0, $m2, $m5
        br    $lr

routine __modsi3
        divide_signed
        negate_if $m0, $m0, $m5
        br    $lr
