# The element that a stable sort of some halves puts at `rank`, and its index; or the first NaN, if there is one. It is
# the kernel of the Rust vertex `median_shared`.
#
# A half's key is its magnitude's bits, negated if it is negative. Each of 16 rounds settles a bit of the key that is
# sought, by counting the elements below a pivot. Clamping to the pivot and the half below it leaves one of two values,
# so their sum gives that count, at 1.5 slots for four elements.
#
# The data must be whole vectors of four, and fewer than 8,192 of them.
#
#   $m0  This worker's piece    $m3  The board's row     $m6  The bit to settle
#   $m1  Its vectors            $m4  Its number          $m7  Its elements below the floor
#   $m2  The rank               $m5  The key's floor     $m8  Those below the least pivot that was too high

        .set WORKERS, 6
        .set BOARD_ROWS, 19
        .set INFINITY, 0x7c00
        .set HAS_NAN, 0x8000                 # No count reaches this.

# Waits for a worker's post in this row of the board, which is never negative.
        .macro await into, worker
8:      ld32       \into, $m3, \worker
        brneg      \into, 8b
        .endm

# Puts in \into the bits of the half whose key is in \key.
        .macro bits_of into, key
        mov        \into, \key
        brpos      \key, 8f
        sub        \into, 0x8000, \key
8:
        .endm

# Reads and clears the eight accumulators, and leaves their sum in $a0.
        .macro take_sum
        f32v2gina  $a0:1, $azeros, 0
        .rept 3
        f32v2gina  $a2:3, $azeros, 0
        f32v2add   $a0:1, $a0:1, $a2:3
        .endr
        f32add     $a0, $a0, $a1
        .endm

# Counts in $m9 the elements of \vectors vectors at $m0 for which the low half of $a6 passes \compare. Uses $m10.
        .macro count compare, vectors
        { mov      $m10, $m0               ; setzi    $a4, 0x3c00 }
        { ld64step $a0:1, $mzero, $m10+=, 1 ; sort4x16lo $a4, $a4, $a4 }
        mov        $a5, $a4
        .align 8
        { rpt      \vectors, 2             ; fnop }
        { nop                              ; \compare $a0:1, $a6:BL, $a0:1 }
        { nop                              ; and64    $a0:1, $a0:1, $a4:5 }
        { ld64step $a0:1, $mzero, $m10+=, 1 ; f16v4acc $a0:1 }
        take_sum
        f32toui32  $a0, $a0
        atom       $m9, $a0
        .endm

# Steps $m0 on past the element for which \compare of \with and it holds, after $m2 earlier ones for which it does.
        .macro scan compare, with
8:      ldb16step  $a0, $mzero, $m0+=, 1
        \compare   $a1, \with, $a0
        atom       $m9, $a1
        add        $m2, $m2, $m9
        brpos      $m2, 8b
        .endm

# Posts $m9, which has this worker's matches above a number of elements that come before any. Only the worker that has
# the match of rank $m2 goes on, with its rank among that worker's in $m2. The rest go to \others.
        .macro find_owner others
        stm32      $m9, $m3, $m4
        .irp worker, 0, 1, 2, 3, 4, 5
        await      $m10, \worker
        shr        $m11, $m10, 16
        sort4x16lo $m10, $m10, $mzero
        sub        $m2, $m2, $m10
        cmpult     $m10, $m4, \worker + 1
        movnz      $m11, $m10, $mzero
        sub        $m2, $m2, $m11
        .endr
        add        $m3, $m3, 4 * WORKERS
        shr        $m9, $m9, 16
        cmpult     $m9, $m2, $m9
        brz        $m9, \others
        .endm

# Narrows the $m1 vectors at $m0 to this worker's sixth of them.
        .macro take_my_piece
        add        $m9, $m1, WORKERS - 1
        mul        $m9, $m9, 10923
        shr        $m9, $m9, 16
        mul        $m10, $m9, $m4
        min        $m10, $m10, $m1
        sub        $m1, $m1, $m10
        min        $m1, $m1, $m9
        shl        $m10, $m10, 3
        add        $m0, $m0, $m10
        .endm

        .allow_optimizations
        .align 8
bisection:
        get        $m4, $WSR
        { and      $m4, $m4, 7             ; setzi    $a0, 9 }
        { ld32     $m3, $mvertex_base, 5   ; uput     $FP_CLR, $a0 }         # Clears the accumulators and the flag.
        # Workers run in step, so all have cleared their columns of the board long before any looks at it.
        shl        $m9, $m4, 2
        add        $m10, $mzero, -1
        .rept BOARD_ROWS
        st32step   $m10, $m3, $m9+=, WORKERS
        .endr

        ld32       $m0, $mvertex_base, 0
        ld32       $m1, $mvertex_base, 1
        take_my_piece
        ld32       $m2, $mvertex_base, 2
        add        $m5, $mzero, -0x8000
        setzi      $m6, 0x8000
        zero       $m7
        shl        $m8, $m1, 2
        st32       $m8, $mworker_base, 0
        ld32       $a7, $mworker_base, 0
        f32fromui32 $a7, $a7                                                 # The piece's length stays here.

round:
        add        $m9, $m5, $m6                                             # The pivot's key.
        bits_of    $m10, $m9
        add        $m11, $m9, INFINITY - 2
        cmpult     $m11, $m11, 2 * INFINITY - 2
        brz        $m11, at_an_end
        add        $m9, $m9, -1
        bits_of    $m11, $m9
        sort4x16lo $m10, $m11, $m10
        st32       $m10, $mworker_base, 0
        ld32       $a6, $mworker_base, 0                                     # The half below the pivot, and the pivot.
        { mov      $m10, $m0               ; f16v2tof32 $a4:5, $a6 }
        { shr      $m11, $m1, 1            ; f32sub   $a4, $a5, $a4 }        # The gap between them.
        { ld64step $a0:1, $mzero, $m10+=, 1 ; f32mul  $a5, $a5, $a7 }        # The sum, if none is below the pivot.
        .align 8
        { rpt      $m11, 2                 ; fnop }
        { ld64step $a2:3, $mzero, $m10+=, 1 ; f16v4clamp $a0:1, $a0:1, $a6 }
        { nop                              ; f16v4clamp $a2:3, $a2:3, $a6 }
        { ld64step $a0:1, $mzero, $m10+=, 1 ; f16v8acc $a0:3 }
        { and      $m11, $m1, 1            ; f16v4clamp $a0:1, $a0:1, $a6 }
        brz        $m11, 1f
        f16v4acc   $a0:1
1:      take_sum
        f32sub     $a0, $a5, $a0
        f32div     $a0, $a0, $a4
        f32cmpne   $a1, $a0, $a0
        { atom     $m10, $a1               ; f32toui32 $a0, $a0 }
        atom       $m9, $a0
        brz        $m10, post
        setzi      $m9, HAS_NAN

post:
        stm32      $m9, $m3, $m4
        await      $m11, 0
        .irp worker, 1, 2, 3, 4, 5
        await      $m10, \worker
        add        $m11, $m11, $m10
        .endr
        add        $m3, $m3, 4 * WORKERS
        cmpult     $m10, $m2, $m11
        brz        $m10, 1f
        mov        $m8, $m9                                                  # The pivot is too high.
        shr        $m11, $m11, 15
        brz        $m11, 2f
        bri        first_nan
1:      mov        $m7, $m9
        add        $m5, $m5, $m6
2:      shr        $m6, $m6, 1
        brnz       $m6, round

        sub        $m9, $m8, $m7                                             # This worker's elements that equal the key.
        sort4x16lo $m9, $m7, $m9
        find_owner 1f
        st32       $m0, $m3, 0                                               # All workers search the owner's piece.
        st32       $m1, $m3, 1
        st32       $m2, $m3, 2
1:      await      $m0, 0
        await      $m1, 1
        await      $m2, 2
        add        $m3, $m3, 4 * WORKERS
        take_my_piece
        bits_of    $m10, $m5
        sort4x16lo $m10, $m10, $m10
        st32       $m10, $mworker_base, 0
        ld32       $a6, $mworker_base, 0
        count      f16v4cmpeq, $m1
        shl        $m9, $m9, 16
        find_owner done
halve:                                                                       # Keeps the half that has the match.
        shr        $m5, $m1, 1
        cmpult     $m9, $m5, 2
        brnz       $m9, 1f
        count      f16v4cmpeq, $m5
        sub        $m1, $m1, $m5
        cmpult     $m10, $m2, $m9
        brnz       $m10, halve
        sub        $m2, $m2, $m9
        shl        $m5, $m5, 3
        add        $m0, $m0, $m5
        bri        halve
1:      scan       f16v2cmpeq, $a6

found:
        ld32       $m9, $mvertex_base, 3
        st32       $a0, $m9, 0
        ld32       $m9, $mvertex_base, 0
        sub        $m0, $m0, $m9
        shr        $m0, $m0, 1
        add        $m0, $m0, -1
        ld32       $m9, $mvertex_base, 4
        st32       $m0, $m9, 0
done:
        exitz      $mzero

# Clamping needs two finite halves, so the pivots at the ends compare. Nothing is below a NaN, but every number is below
# a key that is past infinity's.
at_an_end:
        st32       $m10, $mworker_base, 0
        ld32       $a6, $mworker_base, 0
        cmpslt     $m11, $m9, INFINITY + 1
        shl        $m9, $m1, 2
        brz        $m11, post
        count      f16v4cmpgt, $m1
        bri        post

# The first round has met a NaN. Each worker's post says whether it was theirs.
first_nan:
        shr        $m9, $m9, 15
        shl        $m9, $m9, 16
        zero       $m2
        find_owner done
        scan       f16v2cmpne, $a0
        bri        found
