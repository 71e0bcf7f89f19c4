# A histogram of the magnitudes of halves, between every power of two from 2^-24 to 2^14. That is 40 bins, and NaN goes
# in the last. It is the kernel of the Rust vertex `histogram_top_byte`, and takes 4.25 slots an element.
#
# A binade is the magnitudes from one power of two up to the next. Each worker turns its part of the data into codes,
# whose top bytes tell the binades apart, and counts those bytes in a table of its own. Then they add up the tables.
#
# The data must be whole vectors of four, and fewer than 32,768 of them.

        .set TABLE_WORDS, 256
        .set FIRST_ENTRY, 84                 # Every fourth word from here on is a binade's entry.
        .set BINADES, 42
        .set LAST_BIN, 136                   # The entry of 2^14. Those of 2^15 and of infinity come just before it.

# Turns the vector in $a0:1 into codes in $a2:3, and loads the next. `first` runs beside the first instruction.
#
# Flipping the exponent of a subnormal gives infinity, and arithmetic turns that into a NaN. So `min` takes the code of
# the same value scaled up, which has an exponent. Any other half gives a negative code, which `min` keeps.
        .macro encode first:vararg
        { \first                           ; andc64   $a2:3, $a4:5, $a0:1 }
        { nop                              ; f16v4mul $a0:1, $a6:BU, $a0:1 }
        { nop                              ; f16v4mul $a2:3, $a6:BL, $a2:3 }
        { nop                              ; andc64   $a0:1, $a4:5, $a0:1 }
        { ld64step $a0:1, $m3, $m4+=, 1    ; f16v4min $a2:3, $a2:3, $a0:1 }
        .endm

# Adds one to the entry that `this` names, and loads the top byte of the next code.
        .macro tally this, next
        { ld32     $a0, $m7, \this         ; fnop }
        { ldz8step \next, $m3, $m5+=, 2    ; f32add   $a0, $a0, $a7 }
        { st32     $a0, $m7, \this         ; fnop }
        .endm

        .allow_optimizations
        .align 8
binades:
        get        $m0, $WSR
        { and      $m0, $m0, 7             ; setzi    $a4, 0x7c00 }                  # The worker's number.
        { ld32     $m6, $mvertex_base, 4   ; sort4x16lo $a4, $a4, $a4 }              # The mask of each exponent.
        { mul      $m7, $m0, 4 * TABLE_WORDS ; mov    $a5, $a4 }
        { add      $m7, $m7, $m6           ; setzi    $a6, 0xbc00 }                  # This worker's table.
        { st32     $mzero, $m7, 0          ; or       $a6, $a6, 0x64000000 }         # Not done yet. -1 and 1024.
        { setzi    $m8, 4 * FIRST_ENTRY    ; or       $a7, $azero, 0x3f800000 }      # 1.0
        { rpt      BINADES, 0              ; fnop }
        { st32step $azero, $m7, $m8+=, 4   ; fnop }

        ld32       $m1, $mvertex_base, 1
        add        $m2, $m1, 5
        mul        $m2, $m2, 21846
        shr        $m2, $m2, 17              # A sixth of the vectors, rounded up.
        mul        $m3, $m2, $m0
        sub        $m1, $m1, $m3
        min        $m1, $m1, $m2
        add        $m2, $m1, -1              # This worker has $m1 of them,
        brneg      $m2, done
        shl        $m3, $m3, 3               # from this byte on.
        ld32       $m4, $mvertex_base, 0
        ld32       $m5, $mvertex_base, 3
        mov        $m8, $m5

        ld64step   $a0:1, $m3, $m4+=, 1
        encode     nop
        { rpt      $m2, 4                  ; fnop }
        encode     st64step $a2:3, $m3, $m8+=, 1
        st64       $a2:3, $m3, $m8, 0

        add        $m5, $m5, 1
        shl        $m1, $m1, 1
        ldz8step   $m8, $m3, $m5+=, 2
        { rpt      $m1, 5                  ; fnop }
        tally      $m8, $m9
        tally      $m9, $m8

        ld32       $a0, $m7, LAST_BIN - 8
        ld32       $a1, $m7, LAST_BIN - 4
        { ld32     $a1, $m7, LAST_BIN      ; f32add   $a0, $a0, $a1 }
        f32add     $a0, $a0, $a1
        st32       $a0, $m7, LAST_BIN

# The chip has no barrier. Each worker sets the first word of its table, and waits to see all six set.
done:   st32       $m7, $m7, 0
        .irp worker, 0, 1, 2, 3, 4, 5
1:      ld32       $m1, $m6, \worker * TABLE_WORDS
        brz        $m1, 1b
        .endr

# Worker k adds up bins k, k + 6 and so on, of which the first four workers have seven.
        ld32       $m2, $mvertex_base, 2
        ld32       $m3, $mvertex_base, 5
        shl        $m4, $m0, 2
        shl        $m5, $m0, 1
        cmpult     $m1, $m0, 4
        add        $m1, $m1, 6
        ldz16step  $m8, $m3, $m5+=, 6
        { rpt      $m1, 8                  ; fnop }
        { ld32     $a0, $m6, $m8, 0        ; fnop }
        { ld32     $a1, $m6, $m8, TABLE_WORDS ; fnop }
        .irp worker, 2, 3, 4, 5
        { ld32     $a1, $m6, $m8, \worker * TABLE_WORDS ; f32add $a0, $a0, $a1 }
        .endr
        { ldz16step $m8, $m3, $m5+=, 6     ; f32add   $a0, $a0, $a1 }
        { nop                              ; f32toui32 $a0, $a0 }
        { st32step $a0, $m2, $m4+=, 6      ; fnop }
        exitz      $mzero
