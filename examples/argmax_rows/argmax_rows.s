# The first stage of an argmax of halves: the winner of each part of a row that one tile holds.
#
# A work list gives each worker one or more pieces of rows. The worker finds the maximum of each block of a piece, and
# then searches only the block that leads. It packs the value and the index into one word. Worker 0 takes the least of
# those words for each row, which is what the next level of the tree is sent.
#
# The list has an entry of eight words for each piece, and worker k starts with entry k. Places in the data are in bytes.
        .equ START, 0
        .equ INDEX, 1           # An element's index is this plus half of the place where it ends, modulo 65,536.
        .equ HEAD, 2            # The elements before the first 8-byte boundary.
        .equ PAIRS, 3           # The pairs of vectors after those.
        .equ BLOCK, 4           # The most pairs in a block.
        .equ LAST, 5            # Where the last block starts. If one vector is odd, that is one vector early.
        .equ TAIL, 6            # The elements after the blocks.
        .equ WINNER, 14         # In halves: which word of the scratch takes the winner,
        .equ NEXT, 15           # and the bytes to this worker's next entry, or 0.
        .allow_optimizations

# Takes $m3 elements from $m1 on, one at a time. $a6 is the best so far, and $m11 the place where it ends.
.macro one_at_a_time
      { rpt       $m3, 3                      ; fnop }
      { ldb16step $a0, $m9, $m1+=, 1          ; fnop }
      { nop                                   ; f16v2cmpgt $a1, $a0, $a6 }
      { atom      $m4, $a1                    ; f16v2max   $a6, $a6, $a0 }
      { movnz     $m11, $m4, $m1              ; fnop }
.endm

argmax_rows:
        get       $m2, $WSR
      { and       $m2, $m2, 7                 ; or $a0, $azero, 0xff800000 }
        ld32      $m10, $mvertex_base, 4      # The scratch, in which minus infinity marks a winner that is not ready.
        st32      $a0, $m10, $m2
        st32      $a0, $m10, 6
        ld32      $m9, $mvertex_base, 0       # The data.
        ld32      $m0, $mvertex_base, 1
        shl       $m4, $m2, 5

piece:  add       $m0, $m0, $m4
        ld32      $m1, $m0, START
        ldb16     $a6, $m9, $m1, 0
        add       $m11, $m1, 2
        ld32      $m3, $m0, HEAD
        one_at_a_time
      { ld32      $m7, $m0, PAIRS             ; mov $a4, $a6 }
      { brz       $m7, no_vectors             ; mov $a5, $a6 }
      { ld32      $m6, $m0, BLOCK             ; setzi $a7, 0x4400 }     # 4.0
        ld32      $m8, $m0, LAST
        setzi     $m5, 0                      # Where the leading block ends, if one leads.

# Three slots take eight halves. The comparison is there only to set the invalid flag for a NaN, which `max` drops.
block:  min       $m1, $m1, $m8
        min       $m3, $m6, $m7
        ld64      $a0:1, $m9, $m1, 0
      { rpt       $m3, 2                      ; fnop }
      { ld64      $a2:3, $m9, $m1, 1          ; f16v4max   $a4:5, $a4:5, $a0:1 }
      { add       $m1, $m1, 16                ; f16v4cmpeq $a0:1, $a0:1, $a2:3 }
      { ld64      $a0:1, $m9, $m1, 0          ; f16v4max   $a4:5, $a4:5, $a2:3 }
      { sub       $m7, $m7, $m3               ; f16v4maxc  $a0, $a4:5 }
        f16v2maxc $a0, $a0
        f16v2cmpgt $a1, $a0:BL, $a6
      { atom      $m4, $a1                    ; sort4x16lo $a6, $a0, $a0 }
        movnz     $m5, $m4, $m1
        brnz      $m7, block

# Searches the block that leads. Each lane is a NaN until it meets the maximum, and then counts the elements that are left.
        brz       $m5, no_vectors
      { shl       $m3, $m6, 4                 ; not64 $a4:5, $azeros }
        sub       $m4, $m5, $m3
        shl       $m6, $m6, 1
        ld64step  $a0:1, $m9, $m4+=, 1
      { rpt       $m6, 2                      ; fnop }
      { ld64step  $a0:1, $m9, $m4+=, 1        ; f16v4cmpne $a2:3, $a6:BL, $a0:1 }
      { nop                                   ; f16v4add   $a4:5, $a7:BL, $a4:5 }
      { nop                                   ; f16v4max   $a4:5, $a4:5, $a2:3 }
# 3, 2, 1 and 0 more lie beyond each lane in its own vector. Adding 1024 too leaves the count in the low bits.
        setzi     $m4, beyond
        ld64      $a0:1, $m4, 0
        f16v4add  $a4:5, $a4:5, $a0:1
      { ld32      $m3, $m0, TAIL              ; f16v4maxc $a0, $a4:5 }
      { ld32      $m7, $m0, INDEX             ; f16v2maxc $a0, $a0 }
        atom      $m4, $a0
        and       $m4, $m4, 0x3ff
        shl       $m4, $m4, 1
        sub       $m11, $m5, $m4

tail:   one_at_a_time
      { ldz16     $m5, $m0, WINNER            ; uget $a0, 0 }           # $FP_STS
      { atom      $m4, $a0                    ; f16v2cmple $a1, $azero, $a6 }
      { and       $m4, $m4, 1                 ; f16v2absmax $a0, $a6, $a6 }
        atom      $m3, $a1                    # All ones for a value that is not negative.
        atom      $m6, $a0
        brnz      $m4, nan

# The magnitude goes above the index. A value that is not negative sets the sign and inverts the index, so that the least
# word, as a float, has the largest value and its first index. The bias keeps the word clear of the subnormals.
pack:   shr       $m4, $m11, 1
        add       $m4, $m4, $m7
        xor       $m4, $m4, $m3
        add       $m6, $m6, 0x100
        sort4x16lo $m4, $m4, $m6
        shl       $m3, $m3, 31
        or        $m4, $m4, $m3
        stm32     $m4, $m10, $m5
        ldz16     $m4, $m0, NEXT
        brnz      $m4, piece
        brnz      $m2, exit

# For each row, `places` has the offset of its first winner in the scratch, above the number of further ones. A winner that
# is not ready is the least word, so the row is tried again.
      { ld32      $m0, $mvertex_base, 2       ; or $a2, $azero, 0xff800000 }
        ld32      $m1, $mvertex_base, 3       # The number of rows, less one.
        ld32      $m2, $mvertex_base, 5
row:    ld32      $m3, $m0, $m1
      { shr       $m5, $m3, 16                ; or $a1, $azero, 0x7f800000 }
        ld32step  $a0, $m10, $m5+=, 1
      { rpt       $m3, 0                      ; fnop }
      { ld32step  $a0, $m10, $m5+=, 1         ; f32min $a1, $a1, $a0 }
        f32min    $a1, $a1, $a0
      { st32      $a1, $m2, $m1               ; f32cmpeq $a0, $a1, $a2 }
        atom      $m4, $a0
        brnz      $m4, row
        brnzdec   $m1, row
exit:   exitz     $mzero

no_vectors:
        ld32      $m3, $m0, TAIL
        ld32      $m7, $m0, INDEX
        bri       tail

# Goes through the piece to its first NaN, which beats an infinity.
nan:    ld32      $m11, $m0, START
1:      ldb16step $a0, $m9, $m11+=, 1
        f16v2cmpeq $a0, $a0, $a0
        atom      $m4, $a0
        brnz      $m4, 1b
      { add       $m3, $mzero, -1             ; setzi $a0, 1 }
      { setzi     $m6, 0x7d00                 ; uput 1, $a0 }           # $FP_CLR
        bri       pack

        .section .rodata
        .align 8
beyond: .short 0x6403, 0x6402, 0x6401, 0x6400
