<?xml version="1.0" encoding="utf-8"?>
<!-- Model-written paraphrases for the bibletensor sample; not a published translation. -->
<XMLBIBLE>
  <BIBLEBOOK bnumber="1">
    <CHAPTER cnumber="1">
      <VERS vnumber="1">Gott machte den Himmel und die Erde.</VERS>
      <VERS vnumber="2">Die Erde war dunkel, und das Wasser war tief.</VERS>
      <VERS vnumber="3">Gott sprach, und das Licht kam.</VERS>
      <VERS vnumber="4">Gott sah, dass das Licht gut war.</VERS>
      <VERS vnumber="5">Der Tag war hell, aber die Nacht war dunkel.</VERS>
      <VERS vnumber="10">Gott sah die Erde und das Meer.</VERS>
      <VERS vnumber="12">Die Erde gab gute Frucht.</VERS>
      <VERS vnumber="16">Gott machte zwei große Lichter für den Tag und die Nacht.</VERS>
      <VERS vnumber="21">Er machte die Fische und die Vögel.</VERS>
      <VERS vnumber="27">Gott machte einen Mann und eine Frau.</VERS>
      <VERS vnumber="31">Er sah, dass die Erde sehr gut war.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="2">
      <VERS vnumber="8">Der Mann wohnte in einem Garten.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="3">
      <VERS vnumber="6">Die Frau nahm die Frucht, und sie aß.</VERS>
      <VERS vnumber="8">Sie hörten eine Stimme in dem Garten.</VERS>
    </CHAPTER>
  </BIBLEBOOK>
  <BIBLEBOOK bnumber="41">
    <CHAPTER cnumber="1">
      <VERS vnumber="9">Jesus kam aus Nazareth.</VERS>
      <VERS vnumber="11">Eine Stimme kam aus dem Himmel.</VERS>
      <VERS vnumber="16">Jesus sah Simon und Andreas in einem Boot.</VERS>
      <VERS vnumber="18">Sie ließen die Netze und gingen mit Jesus.</VERS>
      <VERS vnumber="19">Dann sah er zwei Brüder mit den Netzen.</VERS>
      <VERS vnumber="21">Sie gingen nach Kapernaum, und er sprach dort.</VERS>
      <VERS vnumber="29">Dann gingen sie mit Simon in ein Haus.</VERS>
      <VERS vnumber="30">Eine Frau in dem Haus war sehr krank.</VERS>
      <VERS vnumber="31">Jesus nahm die Frau bei der Hand.</VERS>
      <VERS vnumber="35">Die Nacht war dunkel, und er betete dort.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="2">
      <VERS vnumber="3">Vier Männer kamen mit einem kranken Freund.</VERS>
      <VERS vnumber="12">Der Mann nahm das Bett und ging zu dem Haus.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="3">
      <VERS vnumber="14">Jesus rief zwölf Männer.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="4">
      <VERS vnumber="1">Er sprach aus einem Boot auf dem Meer.</VERS>
      <VERS vnumber="4">Die Vögel kamen und fraßen den Samen.</VERS>
      <VERS vnumber="8">Der Samen fiel auf gute Erde und gab Frucht.</VERS>
      <VERS vnumber="37">Dann kam ein großer Wind, und Wasser fiel in das Boot.</VERS>
      <VERS vnumber="38">Aber Jesus schlief in dem Boot.</VERS>
      <VERS vnumber="39">Er sprach zu dem Wind, und das Meer war ruhig.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="5">
      <VERS vnumber="41">Er nahm das Kind bei der Hand und sprach.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="6">
      <VERS vnumber="38">Sie hatten fünf Brote und zwei Fische.</VERS>
      <VERS vnumber="41">Jesus nahm die Brote und die Fische, und er betete.</VERS>
      <VERS vnumber="42">Die Männer aßen, und das Brot war gut.</VERS>
      <VERS vnumber="48">Er sah, dass der Wind sehr stark war.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="9">
      <VERS vnumber="7">Sie hörten eine große Stimme aus dem Himmel.</VERS>
    </CHAPTER>
    <CHAPTER cnumber="11">
      <VERS vnumber="11">Dann ging Jesus mit zwölf Freunden nach Jerusalem.</VERS>
    </CHAPTER>
  </BIBLEBOOK>
</XMLBIBLE>
