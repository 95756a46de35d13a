<?xml version="1.0" encoding="utf-8"?>
<!-- Model-written paraphrases for the bibletensor sample; not a published translation. -->
<cesDoc>
  <text>
    <seg id="b.GEN.1.1" type="verse">Dios hizo el cielo y la tierra.</seg>
    <seg id="b.GEN.1.2" type="verse">La tierra era oscura, y el agua era profunda.</seg>
    <seg id="b.GEN.1.3" type="verse">Dios habló, y la luz vino.</seg>
    <seg id="b.GEN.1.4" type="verse">Dios vio que la luz era buena.</seg>
    <seg id="b.GEN.1.5" type="verse">El día era claro, pero la noche era oscura.</seg>
    <seg id="b.GEN.1.10" type="verse">Dios vio la tierra y el mar.</seg>
    <seg id="b.GEN.1.12" type="verse">La tierra dio buen fruto.</seg>
    <seg id="b.GEN.1.16" type="verse">Dios hizo dos grandes luces para el día y la noche.</seg>
    <seg id="b.GEN.1.21" type="verse">Él hizo los peces y las aves.</seg>
    <seg id="b.GEN.1.27" type="verse">Dios hizo un hombre y una mujer.</seg>
    <seg id="b.GEN.1.31" type="verse">Él vio que la tierra era muy buena.</seg>
    <seg id="b.GEN.2.8" type="verse">El hombre vivía en un jardín.</seg>
    <seg id="b.GEN.3.6" type="verse">La mujer tomó el fruto, y ella comió.</seg>
    <seg id="b.GEN.3.8" type="verse">Ellos oyeron una voz en el jardín.</seg>
    <seg id="b.MAR.1.9" type="verse">Jesús vino de Nazaret.</seg>
    <seg id="b.MAR.1.11" type="verse">Una voz vino desde el cielo.</seg>
    <seg id="b.MAR.1.16" type="verse">Jesús vio a Simón y Andrés en una barca.</seg>
    <seg id="b.MAR.1.18" type="verse">Ellos dejaron las redes y fueron con Jesús.</seg>
    <seg id="b.MAR.1.19" type="verse">Entonces él vio dos hermanos con las redes.</seg>
    <seg id="b.MAR.1.21" type="verse">Ellos fueron a Capernaúm, y él habló allí.</seg>
    <seg id="b.MAR.1.29" type="verse">Entonces ellos fueron a una casa con Simón.</seg>
    <seg id="b.MAR.1.30" type="verse">Una mujer en la casa estaba muy enferma.</seg>
    <seg id="b.MAR.1.31" type="verse">Jesús tomó a la mujer de la mano.</seg>
    <seg id="b.MAR.1.35" type="verse">La noche era oscura, y él oró allí.</seg>
    <seg id="b.MAR.2.3" type="verse">Cuatro hombres vinieron con un amigo enfermo.</seg>
    <seg id="b.MAR.2.12" type="verse">El hombre tomó la cama y fue a la casa.</seg>
    <seg id="b.MAR.3.14" type="verse">Jesús llamó a doce hombres.</seg>
    <seg id="b.MAR.4.1" type="verse">Él habló desde una barca en el mar.</seg>
    <seg id="b.MAR.4.4" type="verse">Las aves vinieron y comieron la semilla.</seg>
    <seg id="b.MAR.4.8" type="verse">La semilla cayó en buena tierra y dio fruto.</seg>
    <seg id="b.MAR.4.37" type="verse">Entonces vino un gran viento, y el agua cayó en la barca.</seg>
    <seg id="b.MAR.4.38" type="verse">Pero Jesús dormía en la barca.</seg>
    <seg id="b.MAR.4.39" type="verse">Él habló al viento, y el mar estaba tranquilo.</seg>
    <seg id="b.MAR.5.41" type="verse">Él tomó a la niña de la mano y habló.</seg>
    <seg id="b.MAR.6.38" type="verse">Ellos tenían cinco panes y dos peces.</seg>
    <seg id="b.MAR.6.41" type="verse">Jesús tomó los panes y los peces, y él oró.</seg>
    <seg id="b.MAR.6.42" type="verse">Los hombres comieron, y el pan era bueno.</seg>
    <seg id="b.MAR.6.48" type="verse">Él vio que el viento era muy fuerte.</seg>
    <seg id="b.MAR.9.7" type="verse">Ellos oyeron una gran voz desde el cielo.</seg>
    <seg id="b.MAR.11.11" type="verse">Entonces Jesús fue a Jerusalén con doce amigos.</seg>
  </text>
</cesDoc>
