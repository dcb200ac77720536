#pragma once

#include <string_view>

namespace farside::litmus {

/// Every kind of statement, as `print` writes it.
inline constexpr std::string_view kEverything = R"(RDMA everything
"Each instruction once"
{ x@0=-1; a@0=0; z@1=16; 0:r1=7; 1:r2=0; }
 P0@0                     | P1@1             ;
 r0 := r1 + 2 - (r1 - -3) | await (z >= 1)   ;
 r0 := x                  | z := RFAA(~z, 1) ;
 x := r0 < 1              |                  ;
 a := x                   |                  ;
 r0 := CAS(x, 0, r1)      |                  ;
 r0 := XCHG(x, 1)         |                  ;
 mfence                   |                  ;
 ~z := x                  |                  ;
 ~z :=[d] 1               |                  ;
 a :=[e] ~z               |                  ;
 a := RFAA(~z, 1)         |                  ;
 a := RCAS(~z, 1, 2)      |                  ;
 poll(1)                  |                  ;
 wait(d)                  |                  ;
 rfence(1)                |                  ;
 gfence(0)                |                  ;
 if (r0 != 1) {           |                  ;
 } else {                 |                  ;
   assume (r0)            |                  ;
 }                        |                  ;
 await (x == (r0 <= 1))   |                  ;
 await (~z > r0 + 1)      |                  ;
locations [1:r2; a;]
filter (not x=3)
~exists (0:r0=1 /\ (z=2 \/ (x=0 => false)))
)";

}  // namespace farside::litmus
